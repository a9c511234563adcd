#include "gram/gatekeeper/registry.h"

#include "common/file.h"
#include "common/local_socket.h"
#include "common/units.h"
#include "transport/psk.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 4, PAUSE_MAX_MS = 50 };

int registry_add(const char *folder, const char *job, struct error *err)
{
    if (!psk_is_job_name(job))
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

void registry_pass(const char *folder, const char *job, int connection)
{
    const double give_up_at = time_monotonic() + PATIENCE_SECONDS;
    struct pollfd hang_up = {.fd = connection, .events = POLLRDHUP};

    for (int pause = 1; psk_is_job_name(job); pause += pause < PAUSE_MAX_MS) {
        int manager = local_socket_connect(folder, job, SOCK_SEQPACKET | SOCK_NONBLOCK);
        if (manager >= 0) {
            local_socket_send(manager, "", 1, connection);
            close(manager);
            return;
        }
        if (errno == ECONNREFUSED || time_monotonic() > give_up_at || poll(&hang_up, 1, pause) != 0)
            return;
    }
}
