#include "gram/root/registry.h"

#include "common/io/local_socket.h"
#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/units.h"
#include "gram/monitor_client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 4 };

char *registry_folder(const struct agent_config *config)
{
    return path_join(config->spool, "registry");
}

int registry_add(const char *folder, const char *job, struct error *err)
{
    if (!job_name_is_valid(job))
        return error_set(err, "that is not a job's name");
    int listening = local_socket_listen(folder, job, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (listening < 0 && errno == EADDRINUSE)
        return error_set(err, "the site already has a job %s", job);
    return listening < 0 ? error_set(err, "the site cannot register the job: %m") : listening;
}

void registry_remove(const char *folder, const char *job)
{
    char *path = path_join(folder, job);

    unlink(path);
    free(path);
}

static int deliver(const char *folder, const char *job, char kind, int connection)
{
    int manager = local_socket_connect(folder, job, SOCK_SEQPACKET | SOCK_NONBLOCK);

    if (manager < 0)
        return -1;
    local_socket_send(manager, &kind, 1, connection);
    return close(manager);
}

void registry_pass(const char *folder, const char *job, int connection)
{
    const double give_up_at = time_monotonic() + PATIENCE_SECONDS;
    struct backoff backoff = BACKOFF_POLL(0.0005, 0.05);
    struct pollfd hang_up = {.fd = connection, .events = POLLRDHUP};

    while (job_name_is_valid(job))
        if (deliver(folder, job, MONITOR_CALL, connection) == 0 || errno == ECONNREFUSED
            || time_monotonic() > give_up_at
            || poll(&hang_up, 1, 1 + (int)(1000 * backoff_next(&backoff))) != 0)
            return;
}

int registry_cancel(const char *folder, const char *job)
{
    return deliver(folder, job, MONITOR_CANCEL, -1);
}

void registry_sweep(const char *folder)
{
    struct strv jobs = {};

    folder_list(folder, &jobs);
    for (size_t i = 0; i < jobs.count; i++)
        if (!local_socket_is_bound(folder, jobs.items[i]))
            registry_remove(folder, jobs.items[i]);
    strv_clear(&jobs);
}
