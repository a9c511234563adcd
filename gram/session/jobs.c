#include "gram/session/jobs.h"

#include "common/file.h"
#include "common/local_socket.h"
#include "common/memory.h"
#include "common/rest.h"
#include "common/splice.h"
#include "common/wire.h"
#include "gass/spool.h"
#include "gram/record.h"
#include "transport/psk.h"

#include <dirent.h>
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

/* A job that this session has been asked about. */
struct known_job {
    struct jobs *jobs;
    char *name, *folder;
    struct http *manager; /* NULL when it has ended */
    struct spool *output; /* only then */
    struct known_job *next;
};

struct jobs {
    struct event_base *loop;
    const struct login *login;
    struct known_job *known;
    struct task *closer;
};

/* A request on its way to a manager, before the answer starts. */
struct passage {
    struct channel *client, *manager;
};

static void await_answer(void *context)
{
    struct passage *passage = context;
    struct channel *client = passage->client, *manager = passage->manager;

    splice_move(client, manager);
    if (http_status(manager)) {
        http_respond(client, http_status(manager), http_content_type(manager));
        splice_channels(client, manager, NULL, NULL);
    } else if (client->failure || manager->failure) {
        channel_destroy(manager);
        rest_refuse(client, 502, "the job's manager has ended");
    } else {
        return;
    }
    free(passage);
}

static void pass_request(struct channel *client, struct channel *manager)
{
    static const struct channel_handlers handlers = {await_answer, await_answer, await_answer};
    struct passage *passage = xcalloc(1, sizeof *passage);

    *passage = (struct passage){client, manager};
    channel_watch(client, &handlers, passage);
    channel_watch(manager, &handlers, passage);
}

static void forget_job(struct known_job *job)
{
    LL_DELETE(job->jobs->known, job);
    spool_destroy(job->output);
    free(job->folder);
    free(job->name);
    free(job);
}

static void manager_left(void *context, UNUSED const char *why)
{
    struct known_job *job = context;

    http_destroy(job->manager);
    forget_job(job);
}

static struct known_job *meet_job(struct jobs *jobs, const char *name, struct error *err)
{
    static const struct http_handlers handlers = {NULL, manager_left};
    char *folder = login_job_folder(jobs->login, name);
    json_t *record = record_read(folder, jobs->login->subject, err);

    if (!record) {
        free(folder);
        return NULL;
    }
    json_decref(record);
    struct known_job *job = xcalloc(1, sizeof *job);
    *job = (struct known_job){.jobs = jobs, .name = xstrdup(name), .folder = folder};
    int socket = local_socket_connect(folder, RECORD_API_SOCKET, SOCK_STREAM);
    if (socket >= 0)
        job->manager = http_open(wire_open(jobs->loop, socket, NULL), &handlers, job);
    LL_PREPEND(jobs->known, job);
    return job;
}

static struct known_job *find_job(struct jobs *jobs, const char *name, struct error *err)
{
    struct known_job *job;

    if (!psk_is_job_name(name)) {
        error_format(err, "that is not a job's name");
        return NULL;
    }
    LL_FOREACH (jobs->known, job)
        if (strcmp(job->name, name) == 0)
            return job;
    return meet_job(jobs, name, err);
}

static void show_ended_job(void *context, const struct rest_request *request)
{
    struct known_job *job = context;
    struct error err;
    json_t *record = record_read(job->folder, job->jobs->login->subject, &err);

    if (!record) {
        rest_refuse(request->stream, 404, "%s", err.text);
        return;
    }
    if (!record_has_ended(record))
        record_note_end(record, &(struct failure){.reason = REASON_SITE,
                                                  .code = EXIT_GRIDRUN,
                                                  .message = "the job's manager was killed"});
    rest_answer(request->stream, 200, record);
}

static void ignore_room(UNUSED void *context)
{
}

static void send_ended_output(void *context, const struct rest_request *request)
{
    struct known_job *job = context;
    char *path = path_join(job->folder, RECORD_OUTPUT_FILE);
    struct error err;

    if (job->output || (job->output = spool_open(path, ignore_room, NULL, &err))) {
        spool_end(job->output);
        rest_accept(request->stream);
        spool_add_reader(job->output, request->stream,
                         rest_query_number(request->stream, "offset"));
    } else {
        rest_refuse(request->stream, 500, "%s", err.text);
    }
    free(path);
}

static void refuse_link(UNUSED void *context, const struct rest_request *request)
{
    rest_refuse(request->stream, 410, "the job's manager has ended");
}

void jobs_serve(struct jobs *jobs, struct channel *stream, const char *path)
{
    static const struct rest_route ended_routes[] = {
        {"GET", "", false, show_ended_job},
        {"DELETE", "", false, show_ended_job},
        {"GET", "/output", false, send_ended_output},
        {"POST", "/link", false, refuse_link},
        {0},
    };
    char *name = xstrndup(path, strcspn(path, "/?"));
    struct error err;
    struct known_job *job = find_job(jobs, name, &err);

    if (!job)
        rest_refuse(stream, 404, "%s", err.text);
    else if (job->manager)
        pass_request(stream, http_request(job->manager, http_method(stream), http_path(stream)));
    else
        rest_dispatch(stream, path + strlen(name), ended_routes, job);
    free(name);
}

void jobs_answer_submission(struct jobs *jobs, struct channel *stream, const char *name)
{
    struct error err;
    struct known_job *job = find_job(jobs, name, &err);

    if (job && job->manager)
        pass_request(stream, rest_open(job->manager, "GET", "/v1/jobs/%s", name));
    else
        rest_refuse(stream, 500, "the job's manager did not start; the site's log may say why");
}

json_t *jobs_list(const struct jobs *jobs)
{
    char *parent = login_job_folder(jobs->login, "");
    DIR *listing = opendir(parent);
    json_t *records = json_array();
    struct error ignored;

    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char *folder = login_job_folder(jobs->login, entry->d_name);
        json_t *record = record_read(folder, jobs->login->subject, &ignored);
        if (record)
            json_array_append_new(records, record);
        free(folder);
    }
    if (listing)
        closedir(listing);
    free(parent);
    return records;
}

static void close_managers(void *context)
{
    struct jobs *jobs = context;

    while (jobs->known) {
        http_close(jobs->known->manager);
        forget_job(jobs->known);
    }
}

void jobs_close_soon(struct jobs *jobs)
{
    task_after(jobs->closer, 0.001);
}

struct jobs *jobs_create(struct event_base *loop, const struct login *login)
{
    struct jobs *jobs = xcalloc(1, sizeof *jobs);

    *jobs = (struct jobs){loop, login, NULL, task_create(loop, close_managers, jobs)};
    return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
    task_destroy(jobs->closer);
    free(jobs);
}
