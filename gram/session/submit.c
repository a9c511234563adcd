#include "gram/session/submit.h"

#include "common/file.h"
#include "common/local_socket.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/keeper.h"
#include "gram/manager/manager.h"
#include "gram/record.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REGISTRY_FD = KEEPER_FD + 1, API_FD };

static const struct service *find_service(const struct agent_config *config, const char *name,
                                          struct error *err)
{
    const struct service *service = agent_config_service(config, name);

    if (service)
        return service;
    error_format(err, "it has no service \"%s\"; in the contact, name one of:", name);
    for (size_t i = 0; i < config->service_count; i++)
        error_format(err, "%s %s", err->text, config->services[i].name);
    return NULL;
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

static _Noreturn void become_manager(struct manager_start *start)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL,           STDERR_FILENO,
                       KEEPER_FD,    start->registry_socket, start->api_socket};

    process_keep_fds(fds, COUNT_OF(fds), true);
    start->registry_socket = REGISTRY_FD;
    start->api_socket = API_FD;
    setsid();
    signal(SIGCHLD, SIG_DFL);
    exit(manager_run(start));
}

static int fork_manager(struct manager_start *start, struct error *err)
{
    if (record_write(start->folder, start->record, err) < 0)
        return -1;
    start->api_socket =
        local_socket_listen(start->folder, RECORD_API_SOCKET, SOCK_STREAM | SOCK_NONBLOCK);
    if (start->api_socket < 0)
        return error_set(err, "cannot make a socket in %s: %m", start->folder);
    pid_t pid = fork();
    if (pid == 0)
        become_manager(start);
    if (pid < 0)
        error_format(err, "the site cannot start the job's manager: %m; try again later");
    close(start->api_socket);
    return pid < 0 ? -1 : 0;
}

static int start_manager(struct manager_start *start, const char *name, struct error *err)
{
    if (create_job_folder(start->folder, err) < 0)
        return -1;
    start->registry_socket = keeper_register(name, err);
    int result = start->registry_socket < 0 ? -1 : fork_manager(start, err);
    if (start->registry_socket >= 0)
        close(start->registry_socket);
    if (result < 0) {
        keeper_unregister(name);
        file_remove_tree(start->folder);
    }
    return result;
}

int submit_job(const struct login *login, json_t *body, struct plan_name *name, struct error *err)
{
    struct submission *submission = submission_from_json(body, err);
    struct manager_start start = {.login = login, .submission = submission};

    if (!submission || !(start.service = find_service(login->config, submission->service, err))) {
        submission_destroy(submission);
        return 400;
    }
    *name = plan_name_at(&submission->plan, submission->site);
    char *folder = login_job_folder(login, name->text);
    start.folder = folder;
    start.record = record_create(submission, login->subject);
    int result = start_manager(&start, name->text, err);
    json_decref(start.record);
    free(folder);
    submission_destroy(submission);
    return result < 0 ? 503 : 0;
}
