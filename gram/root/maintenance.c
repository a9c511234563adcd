#include "gram/root/maintenance.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/root/account.h"
#include "gram/root/history.h"
#include "gram/root/privileges.h"
#include "gram/root/quota.h"
#include "gram/root/registry.h"
#include "gram/root/site_check.h"
#include "protocol/event.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HOUR = 3600, DAY = 24 * HOUR, ACCOUNT_SECONDS = 120, NICENESS = 10 };

static void forget_if_dead(void *context, const struct quota_entry *entry, bool is_alive)
{
    if (is_alive)
        return;
    history_add(context, entry, EXIT_GRIDRUN);
    quota_remove(context, entry);
    log_line("job %s ended: account %s, status %d: its manager is gone", entry->job, entry->account,
             EXIT_GRIDRUN);
}

/* The folder is the user's to fill with anything, so it is entered with the user's rights alone,
 * by a fresh program that holds nothing of ours. */
[[noreturn]] static void become_spool_gc(const struct agent_state *agent, char *folder,
                                         const struct stat *owner)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL};
    char *const arguments[] = {"gridagent",
                               "--tidy",
                               folder,
                               xasprintf("%.0f", agent->config->keep),
                               xasprintf("%.0f", agent->config->keep_unfetched),
                               nullptr};

    setsid();
    if (agent->config->mapped)
        privileges_drop_all(owner->st_uid, owner->st_gid);
    subprocess_keep_fds(fds, COUNT_OF(fds), false);
    if (chdir("/") == 0)
        execve(agent->session_program, arguments, (char *[]){nullptr});
    _exit(EXIT_GRIDRUN);
}

/* A user can make the cleanup of their folder hang, which must not keep other accounts waiting. */
static bool await_spool_gc(pid_t pid)
{
    int status = subprocess_wait(pid, ACCOUNT_SECONDS);

    if (status < 0)
        kill(pid, SIGKILL);
    return status == 0;
}

static void collect_account(const struct agent_state *agent, char *folder)
{
    struct stat owner;

    if (lstat(folder, &owner) < 0 || !S_ISDIR(owner.st_mode)
        || (agent->config->mapped && !account_may_run_jobs(agent, owner.st_uid)))
        return;
    pid_t pid = fork();
    if (pid == 0)
        become_spool_gc(agent, folder, &owner);
    if (pid < 0 || !await_spool_gc(pid))
        log_line("warning: not all old jobs in %s were removed; the next round goes on", folder);
}

static void collect_spool(const struct agent_state *agent)
{
    struct strv accounts = {};
    struct error err;
    int turn = open(agent->registry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (flock(turn, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return; /* the last round is still at work */
    if (quota_visit(agent->config, "", forget_if_dead, agent->config, &err) < 0)
        log_line("%s", err.text);
    registry_sweep(agent->registry);
    (void)!nice(NICENESS);
    folder_list(agent->accounts, &accounts);
    for (size_t i = 0; i < accounts.count; i++) {
        char *folder = path_join(agent->accounts, accounts.items[i]);
        collect_account(agent, folder);
        free(folder);
    }
    strv_clear(&accounts);
}

[[noreturn]] static void run_maintenance(const struct agent_state *agent, bool with_check)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    process_reset_signals();
    if (with_check)
        site_check(agent);
    collect_spool(agent);
    _exit(0);
}

double maintenance_run_due(struct maintenance *maintenance, const struct agent_state *agent)
{
    const double now = time_monotonic();
    const bool with_check = now >= maintenance->check_at;

    if (now < maintenance->gc_at)
        return maintenance->gc_at - now;
    if (fork() == 0)
        run_maintenance(agent, with_check);
    maintenance->gc_at = now + MIN(HOUR, MAX(1, agent->config->keep / 2));
    if (with_check)
        maintenance->check_at = now + DAY;
    return maintenance->gc_at - now;
}
