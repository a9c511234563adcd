#include "gram/session/submit.h"

#include "common/io/address.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gram/backend/backend.h"
#include "gram/monitor_client.h"
#include "gram/session/manager_fork.h"
#include "gram/spool/site_record.h"
#include "rsl/location.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct service *find_service(const struct agent_config *config, const char *name,
                                          struct error *err)
{
    const struct service *service = agent_config_service(config, name);

    if (service)
        return service;
    error_format(err, "it has no service \"%s\"; in the contact, name one of:", name);
    for (size_t i = 0; i < config->service_count; i++)
        error_format(err, "%s %s", err->text, config->services[i].name);
    return nullptr;
}

/* The site "here" has the settings of the service that runs jobs on this host. `here` takes a copy.
 */
static const struct service *choose_service(const struct login *login,
                                            const struct submission *submission,
                                            struct service *here, struct error *err)
{
    if (login->kind == SITE_AGENT || strcmp(submission->service, CONTACT_HERE_SERVICE) != 0)
        return find_service(login->config, submission->service, err);
    *here = *agent_config_service(login->config, "jobmanager-fork");
    here->backend = backend_for_here(submission->subjobs, submission->plan.subjob_count, err);
    return here->backend ? here : nullptr;
}

static int create_job_folder(const char *folder, struct error *err)
{
    char *parent = path_parent(folder);
    int result = folder_create(parent, S_IRWXU, err);

    if (result == 0 && mkdir(folder, S_IRWXU) < 0)
        result = errno == EEXIST ? error_set(err, "the site has had a job with this id before")
                                 : error_set(err, "cannot create %s: %m", folder);
    free(parent);
    return result;
}

/* A firewall between nodes and their head must let srun's ports through. To free; or nullptr. */
static char *find_srun_ports(const struct agent_config *config)
{
    static char script[] =
        "scontrol show config | sed -n 's/^SrunPortRange *= *\\([1-9].*\\)/\\1/p'";
    struct strv environment = {};
    int status;

    strv_add_all(&environment, environ);
    for (size_t i = 0; i < config->environment.count; i++)
        strv_put(&environment, config->environment.items[i]);
    char *ports = subprocess_run(
        &(struct process_spec){.arguments = (char *[]){"/bin/sh", "-c", script, nullptr},
                               .environment = environment.items,
                               .fds = (int[]){PROCESS_NULL, PROCESS_CAPTURE, PROCESS_NULL},
                               .fd_count = 3},
        100, &status, &(struct error){});
    strv_clear(&environment);
    if (ports)
        ports[strcspn(ports, "\n")] = '\0';
    if (ports && !*ports)
        replace_text(&ports, nullptr);
    return ports;
}

/* Listen only on loopback, unless another site or a node may connect. */
static int open_own_port(const struct manager_start *start, struct monitor_refusal *refusal)
{
    bool alone =
        start->submission->plan.site_count == 1 && backend_is_local(start->service->backend);
    const struct agent_config *config = start->login->config;
    char *ports = xstrdup(start->submission->ports ? start->submission->ports : config->ports);

    if (!ports && start->service->backend->allocator == ALLOCATOR_SLURM)
        ports = find_srun_ports(config);
    refusal->status = 503;
    int socket = address_listen_within(alone ? "127.0.0.1" : config->listen_host,
                                       alone ? nullptr : ports, &refusal->why);
    free(ports);
    return socket;
}

/* The site's list of jobs shows the program of the first sub-job here. */
static int register_job(const struct manager_start *start, const char *name,
                        struct monitor_refusal *refusal)
{
    const struct submission *submission = start->submission;
    const char *program = nullptr;

    for (size_t i = 0; !program && i < submission->plan.subjob_count; i++)
        program = submission->subjobs[i].executable.path;
    /* A URL may hold a password or a token. */
    char *shown = xstrdup(program ? program : "");
    if (location_is_url(shown)) {
        shown[strcspn(shown, "?#")] = '\0';
        replace_text(&shown, xstrdup(basename(shown)));
    }
    int socket = monitor_register(name, (uint32_t)json_get_integer(start->record, "ranks"), shown,
                                  submission->name, refusal);
    free(shown);
    return socket;
}

/* Returns 0, or the status to refuse with. */
static int start_manager(struct manager_start *start, const char *name, struct error *err)
{
    struct monitor_refusal refusal;

    start->registry_socket = start->login->kind != SITE_AGENT ? open_own_port(start, &refusal)
                                                              : register_job(start, name, &refusal);
    if (start->registry_socket < 0) {
        *err = refusal.why;
        return refusal.status;
    }
    int result = create_job_folder(start->folder, err);
    int status = result < 0 ? 507 : 503;
    if (result == 0 && (result = manager_fork(start, err)) < 0)
        file_remove_tree(start->folder);
    close(start->registry_socket);
    if (result == 0)
        return 0;
    monitor_report_end(name, EXIT_GRIDRUN, err->text);
    monitor_unregister(name);
    return status;
}

int submit_job(const struct login *login, json_t *body, struct plan_name *name, struct error *err)
{
    struct submission *submission =
        submission_check_version(body, err) < 0 ? nullptr : submission_from_json(body, err);
    struct manager_start start = {.login = login, .submission = submission, .submitted = body};
    struct service here;

    if (!submission || !(start.service = choose_service(login, submission, &here, err))) {
        submission_destroy(submission);
        return 400;
    }
    *name = plan_name_at(&submission->plan, submission->site);
    char *folder = login_job_folder(login, name->text);
    start.folder = folder;
    start.record = record_create(submission, login->subject);
    /* A launcher whose connection broke cannot know whether we got its job, and sends it again. */
    json_t *earlier = record_read(folder, login->subject, err);
    int status = earlier ? 0 : start_manager(&start, name->text, err);
    json_decref(earlier);
    json_decref(start.record);
    free(folder);
    submission_destroy(submission);
    return status;
}
