#include "gram/session/jobs.h"

#include "common/io/local_socket.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/io/splice.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gram/session/manager_call.h"
#include "gram/spool/claim.h"
#include "gram/spool/site_record.h"
#include "transport/overlay/psk.h"

#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* A job whose manager this session is connected to. */
struct known_job {
    struct jobs *jobs;
    char *name;
    struct http *manager;
    struct known_job *next;
};

struct jobs {
    struct event_base *loop;
    const struct login *login;
    struct known_job *known;
    struct task *closer;
    struct tunnel **tunnels; /* each outlasts its connection, to send the last bytes */
    size_t tunnel_count;
};

/* A request on its way to a manager, before the answer starts. */
struct passage {
    struct channel *client, *manager;
    struct jobs *jobs;
    char *name;
    bool only_status; /* so the job's record would do as the answer */
    bool may_repeat;
};

static void serve_from_folder(struct jobs *jobs, struct channel *stream, const char *name,
                              bool only_status, bool may_repeat);

/* A manager exits when its job has ended, even during a request. A request for the status of the
 * job `status_of` can then be answered from its record. */
static void answer_without_manager(const struct login *login, struct channel *client,
                                   const char *status_of)
{
    char *folder = status_of ? login_job_folder(login, status_of) : nullptr;
    struct error ignored;
    json_t *record = folder ? record_read(folder, login->subject, &ignored) : nullptr;

    if (record_has_ended(record))
        rest_answer(client, 200, json_incref(record));
    else
        rest_refuse(client, 502, "the connection to the job's manager broke; try again");
    json_decref(record);
    free(folder);
}

static void await_answer(void *context)
{
    struct passage *passage = context;
    struct channel *client = passage->client, *manager = passage->manager;

    if (!splice_request(client, manager)) {
        if (!client->failure && !manager->failure)
            return;
        channel_destroy(manager);
        if (passage->may_repeat && !client->failure)
            serve_from_folder(passage->jobs, client, passage->name, passage->only_status, false);
        else
            answer_without_manager(passage->jobs->login, client,
                                   passage->only_status ? passage->name : nullptr);
    }
    free(passage->name);
    free(passage);
}

/* If the manager exits before it answers, a GET is repeated to a recovered manager. */
static void pass_request(struct jobs *jobs, struct channel *client, struct channel *manager,
                         const char *name, bool only_status, bool may_repeat)
{
    static const struct channel_handlers handlers = {await_answer, await_answer, await_answer};
    struct passage *passage = xcalloc(1, sizeof *passage);

    *passage = (struct passage){client,      manager,
                                jobs,        xstrdup(name),
                                only_status, may_repeat && strcmp(http_method(client), "GET") == 0};
    channel_watch(client, &handlers, passage);
    channel_watch(manager, &handlers, passage);
}

static void forget_job(struct known_job *job)
{
    LL_DELETE(job->jobs->known, job);
    free(job->name);
    free(job);
}

static void manager_left(void *context, const char *)
{
    struct known_job *job = context;

    http_destroy(job->manager);
    forget_job(job);
}

static struct http *find_manager(const struct jobs *jobs, const char *name)
{
    struct known_job *job;

    LL_FOREACH (jobs->known, job)
        if (strcmp(job->name, name) == 0)
            return job->manager;
    return nullptr;
}

/* Returns nullptr if it had to refuse the request. */
static struct http *connect_manager(struct jobs *jobs, struct channel *stream, const char *name,
                                    const char *folder)
{
    static const struct http_handlers handlers = {nullptr, manager_left};
    struct manager_call call;
    struct error err;
    int refusal = manager_call(jobs->login, folder, &call, &err);

    if (refusal) {
        rest_refuse(stream, refusal, "%s", err.text);
        return nullptr;
    }
    if (call.tunnel) {
        jobs->tunnels =
            xreallocarray(jobs->tunnels, jobs->tunnel_count + 1, sizeof(struct tunnel *));
        jobs->tunnels[jobs->tunnel_count++] = call.tunnel;
    }
    struct known_job *job = xcalloc(1, sizeof *job);
    *job = (struct known_job){.jobs = jobs, .name = xstrdup(name)};
    job->manager = http_open(socket_channel_open(jobs->loop, call.socket, nullptr), &handlers, job);
    LL_PREPEND(jobs->known, job);
    return job->manager;
}

static void serve_from_folder(struct jobs *jobs, struct channel *stream, const char *name,
                              bool only_status, bool may_repeat)
{
    char *folder = login_job_folder(jobs->login, name);
    struct error err;
    json_t *record = record_read(folder, jobs->login->subject, &err);
    struct http *manager;

    if (!record)
        rest_refuse(stream, 404, "%s", err.text);
    else if (only_status && record_has_ended(record)
             && !local_socket_is_bound(folder, RECORD_API_SOCKET))
        rest_answer(stream, 200, json_incref(record));
    else if ((manager = connect_manager(jobs, stream, name, folder)))
        pass_request(jobs, stream, http_request(manager, http_method(stream), http_path(stream)),
                     name, only_status, may_repeat);
    json_decref(record);
    free(folder);
}

void jobs_serve(struct jobs *jobs, struct channel *stream, const char *path)
{
    char *name = xstrndup(path, strcspn(path, "/?"));
    struct http *manager = find_manager(jobs, name);
    bool only_status = path[strlen(name)] != '/';

    if (manager)
        pass_request(jobs, stream, http_request(manager, http_method(stream), http_path(stream)),
                     name, only_status, true);
    else if (job_name_is_valid(name))
        serve_from_folder(jobs, stream, name, only_status, true);
    else
        rest_refuse(stream, 404, "that is not a job's name");
    free(name);
}

void jobs_answer_submission(struct jobs *jobs, struct channel *stream, const char *name)
{
    char *folder = login_job_folder(jobs->login, name);
    struct http *manager = connect_manager(jobs, stream, name, folder);

    if (manager)
        pass_request(jobs, stream, rest_open(manager, "GET", "/v1/jobs/%s", name), name, true,
                     false);
    free(folder);
}

/* A manager that was killed has left its record as it was, and only a recovery can tell the end.
 * Sets `is_in_doubt` if a manager on another host may yet prove to be silent. */
static json_t *read_for_list(const char *folder, const char *subject, bool *is_in_doubt)
{
    struct error ignored;
    json_t *record = record_read(folder, subject, &ignored);

    if (!record || record_has_ended(record))
        return record;
    struct claim_status status = claim_look(folder);
    if (status.owner.state != OWNER_GONE && status.owner.silence < OWNER_LATE_SECONDS
        && !status.is_old_version) {
        if (status.owner.state == OWNER_ELSEWHERE && !status.owner.seems_recent)
            *is_in_doubt = true;
        return record;
    }
    json_decref(record);
    record = record_read(folder, subject, &ignored); /* it may have ended just now */
    if (record && !record_has_ended(record))
        json_object_set_new(record, "state", json_string("unknown"));
    return record;
}

static json_t *list_records(const struct login *login, bool *is_in_doubt)
{
    char *parent = login_job_folder(login, "");
    struct strv names = {};
    json_t *records = json_array();

    file_refresh(parent);
    folder_list(parent, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = login_job_folder(login, names.items[i]);
        json_t *record = read_for_list(folder, login->subject, is_in_doubt);
        if (record)
            json_array_append_new(records, record);
        free(folder);
    }
    strv_clear(&names);
    free(parent);
    return records;
}

json_t *jobs_list(const struct jobs *jobs)
{
    bool is_in_doubt = false;
    json_t *records = list_records(jobs->login, &is_in_doubt);

    if (!is_in_doubt)
        return records;
    json_decref(records);
    sleep(OWNER_LATE_SECONDS);
    return list_records(jobs->login, &is_in_doubt);
}

static void close_managers(void *context)
{
    struct jobs *jobs = context;

    for (struct known_job *job = jobs->known, *next; job; job = next) {
        next = job->next;
        http_close(job->manager);
        forget_job(job);
    }
}

void jobs_close_soon(struct jobs *jobs)
{
    task_after(jobs->closer, 0.001);
}

struct jobs *jobs_create(struct event_base *loop, const struct login *login)
{
    struct jobs *jobs = xcalloc(1, sizeof *jobs);

    *jobs = (struct jobs){
        .loop = loop, .login = login, .closer = task_create(loop, close_managers, jobs)};
    return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->tunnel_count; i++)
        tunnel_destroy(jobs->tunnels[i]);
    free(jobs->tunnels);
    task_destroy(jobs->closer);
    free(jobs);
}
