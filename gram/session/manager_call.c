#include "gram/session/manager_call.h"

#include "common/io/local_socket.h"
#include "common/util/units.h"
#include "gram/session/manager_fork.h"
#include "gram/spool/claim.h"
#include "gram/spool/site_record.h"

#include <sys/socket.h>
#include <unistd.h>

enum { LOCAL_PAUSE_US = 1000, REMOTE_PAUSE_US = 50000 };
/* Long enough for a silent manager to count as gone, if it has the minimum patience. */
enum { CALL_SECONDS = CLAIM_PATIENCE_MIN_SECONDS + 2 };

static void hang_up(struct manager_call *call)
{
    if (call->socket >= 0)
        close(call->socket);
    tunnel_destroy(call->tunnel);
    *call = (struct manager_call){.socket = -1};
}

static int explain_no_answer(const struct claim_status *status, struct error *err)
{
    const struct owner_status *owner = &status->owner;

    if (owner->state != OWNER_ELSEWHERE)
        error_format(err, "the job's manager is busy starting or ending; try again");
    else if (status->is_old_version)
        error_format(err,
                     "an earlier version of gridrun runs the job on another login node, at %s; "
                     "have ssh go to that one",
                     owner->host);
    else if (owner->silence > OWNER_LATE_SECONDS)
        error_format(err,
                     "the job's manager on %s does not answer; try again, and if it stays silent "
                     "for another %s the job will count as lost",
                     owner->host, duration_format(status->patience - owner->silence).text);
    else
        error_format(err,
                     "the job's manager on %s does not answer; check that the spool has room, or "
                     "have ssh go to that host",
                     owner->host);
    return 503;
}

static bool is_worth_waiting(const struct claim_status *status)
{
    return !status->is_old_version
           && (status->owner.silence <= OWNER_LATE_SECONDS
               || status->patience <= CLAIM_PATIENCE_MIN_SECONDS);
}

/* Returns 0, with or without an answer, or the status to refuse with. */
static int call_other_host(const char *folder, const struct claim_status *status,
                           struct manager_call *call, struct error *err)
{
    if (!is_worth_waiting(status))
        return explain_no_answer(status, err);
    if (!call->tunnel && !(call->tunnel = tunnel_open(folder, &call->socket, err))) {
        error_format(err, "the job's manager is on %s: %s; make room, or have ssh go to that host",
                     status->owner.host, err->text);
        return 503;
    }
    usleep(REMOTE_PAUSE_US);
    return 0;
}

/* A live manager on this host that has no socket is about to open it, or to exit. */
static int call_this_host(const struct login *login, const char *folder,
                          const struct claim_status *status, struct manager_call *call,
                          struct error *err)
{
    int refusal = 0;

    hang_up(call);
    if (status->owner.state == OWNER_GONE)
        refusal = manager_fork_recovery(login, folder, err);
    if (!refusal
        && (call->socket = local_socket_connect(folder, RECORD_API_SOCKET, SOCK_STREAM)) < 0)
        usleep(LOCAL_PAUSE_US);
    return refusal;
}

static bool is_connected(const struct manager_call *call)
{
    return call->tunnel ? tunnel_is_answered(call->tunnel) : call->socket >= 0;
}

int manager_call(const struct login *login, const char *folder, struct manager_call *call,
                 struct error *err)
{
    const double deadline = time_monotonic() + CALL_SECONDS;
    int refusal = 0;

    *call = (struct manager_call){.socket =
                                      local_socket_connect(folder, RECORD_API_SOCKET, SOCK_STREAM)};
    while (!refusal && !is_connected(call)) {
        struct claim_status status = claim_look(folder);
        if (time_monotonic() > deadline)
            refusal = explain_no_answer(&status, err);
        else if (status.owner.state == OWNER_ELSEWHERE)
            refusal = call_other_host(folder, &status, call, err);
        else
            refusal = call_this_host(login, folder, &status, call, err);
    }
    if (refusal)
        hang_up(call);
    return refusal;
}
