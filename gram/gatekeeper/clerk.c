#include "gram/gatekeeper/clerk.h"

#include "common/local_socket.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/units.h"
#include "gram/drain.h"
#include "gram/gatekeeper/ledger.h"
#include "gram/gatekeeper/registry.h"
#include "gram/keeper.h"
#include "protocol/event.h"
#include "proxy/gridmap.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* Of lines that a connection may add to the log: at first, and for each of its jobs. */
enum { LINE_ALLOWANCE = 20 };

struct job {
    char name[PSK_JOB_MAX];
    struct ledger_entry entry;
    bool ended;
    struct job *next;
};

struct clerk {
    struct clerk_start start;
    const struct agent_config *config;
    struct job *jobs;
    double admitted_at;
    unsigned long lines_left;
};

static void pass_line_on(struct clerk *clerk, const char *text)
{
    if (!clerk->lines_left)
        return;
    log_line("account %s: %s", clerk->start.account, text);
    if (!--clerk->lines_left)
        log_line("account %s: further lines of this connection are left out", clerk->start.account);
}

/* A connection can outlast the grounds on which it was let in. */
static int check_standing(const struct clerk *clerk, struct error *err)
{
    const struct gsi_user *user = clerk->start.user;
    char *account = NULL;

    if (!user->may_act)
        return error_set(err,
                         "this proxy may not submit jobs; make a full one with gridproxy init");
    if (time(NULL) > user->expiry)
        return error_set(err, "the proxy has expired since it connected; make a new one");
    if (time_monotonic() < clerk->admitted_at + 1)
        return 0;
    bool is_mapped = gridmap_lookup(clerk->config->gridmap, user->subject, &account, err) > 0
                     && (!clerk->config->mapped || strcmp(account, clerk->start.account) == 0);
    free(account);
    return is_mapped ? 0 : error_set(err, "the site has changed your account; connect again");
}

/* Returns the job's socket, or -1 with `refusal` set. */
static int admit(const struct clerk *clerk, const struct job *job, struct keeper_refusal *refusal)
{
    const char *registry = clerk->start.gate->registry;

    refusal->status = 403;
    if (check_standing(clerk, &refusal->why) < 0)
        return -1;
    refusal->status = 503;
    if (drain_check(clerk->config, &refusal->why) < 0)
        return -1;
    int listening = registry_add(registry, job->name, &refusal->why);
    if (listening < 0 || ledger_add(clerk->config, &job->entry, &refusal->why) == 0)
        return listening;
    refusal->status = 429;
    close(listening);
    registry_remove(registry, job->name);
    return -1;
}

static void register_job(struct clerk *clerk, const struct keeper_request *request)
{
    struct job *job = xcalloc(1, sizeof *job);
    struct keeper_refusal refusal = {0};

    memcpy(job->name, request->job, sizeof job->name);
    job->entry = (struct ledger_entry){.account = clerk->start.account,
                                       .job = job->name,
                                       .subject = clerk->start.user->subject,
                                       .ranks = request->number ? request->number : 1,
                                       .submitted = time_now()};
    int listening = admit(clerk, job, &refusal);
    local_socket_send(clerk->start.keeper, &refusal, sizeof refusal, listening);
    if (listening < 0) {
        free(job);
        return;
    }
    close(listening);
    LL_PREPEND(clerk->jobs, job);
    clerk->lines_left += LINE_ALLOWANCE;
    log_line("job %s submitted: account %s, ranks %u, subject \"%s\"", job->name,
             job->entry.account, job->entry.ranks, job->entry.subject);
}

static void note_start(const struct clerk *clerk, struct job *job)
{
    if (job->ended || job->entry.running)
        return;
    job->entry.running = true;
    ledger_update(clerk->config, &job->entry);
    log_line("job %s started: account %s", job->name, job->entry.account);
}

static void note_end(const struct clerk *clerk, struct job *job, uint32_t status, const char *why)
{
    if (job->ended)
        return;
    job->ended = true;
    ledger_remove(clerk->config, &job->entry);
    log_line("job %s ended: account %s, seconds %.3f, status %u%s%s", job->name, job->entry.account,
             time_now() - job->entry.submitted, status, *why ? ": " : "", why);
}

static void forget_job(struct clerk *clerk, struct job *job)
{
    note_end(clerk, job, EXIT_GRIDRUN, "its manager is gone");
    registry_remove(clerk->start.gate->registry, job->name);
    LL_DELETE(clerk->jobs, job);
    free(job);
}

static void serve(struct clerk *clerk, struct keeper_request *request)
{
    struct job *job;

    request->job[sizeof request->job - 1] = '\0';
    request->text[sizeof request->text - 1] = '\0';
    LL_FOREACH (clerk->jobs, job)
        if (strcmp(job->name, request->job) == 0)
            break;
    if (request->verb == KEEPER_REGISTER)
        register_job(clerk, request);
    else if (request->verb == KEEPER_LOG)
        pass_line_on(clerk, request->text);
    else if (job && request->verb == KEEPER_STARTED)
        note_start(clerk, job);
    else if (job && request->verb == KEEPER_ENDED)
        note_end(clerk, job, request->number, request->text);
    else if (job && request->verb == KEEPER_UNREGISTER)
        forget_job(clerk, job);
}

void clerk_run(const struct clerk_start *start)
{
    struct clerk clerk = {*start, start->gate->config, NULL, time_monotonic(), LINE_ALLOWANCE};
    struct pollfd watched[] = {{.fd = start->keeper, .events = POLLIN}, {.fd = start->doorman}};
    struct keeper_request request;

    for (;;) {
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        if (watched[1].revents) {
            close(start->seat);
            watched[1].fd = -1;
        }
        if (!watched[0].revents)
            continue;
        if (local_socket_receive(start->keeper, &request, sizeof request, NULL) != sizeof request)
            break;
        serve(&clerk, &request);
    }
    while (clerk.jobs)
        forget_job(&clerk, clerk.jobs);
}
