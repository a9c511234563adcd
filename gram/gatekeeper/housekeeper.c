#include "gram/gatekeeper/housekeeper.h"

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/gatekeeper/account.h"
#include "gram/gatekeeper/check.h"
#include "gram/gatekeeper/ledger.h"
#include "gram/gatekeeper/registry.h"
#include "protocol/event.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HOUR = 3600, DAY = 24 * HOUR, ACCOUNT_SECONDS = 120, NICENESS = 10 };

static void forget_if_dead(void *context, const struct ledger_entry *entry, bool is_alive)
{
    if (is_alive)
        return;
    ledger_remove(context, entry);
    log_line("job %s ended: account %s, status %d: its manager is gone", entry->job, entry->account,
             EXIT_GRIDRUN);
}

/* The folder is the user's to fill with anything, so it is entered with the user's rights alone,
 * by a fresh program that holds nothing of ours. */
static _Noreturn void become_tidier(const struct gate *gate, char *folder, const struct stat *owner)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL};
    char *const arguments[] = {"gridagent",
                               "--tidy",
                               folder,
                               xasprintf("%.0f", gate->config->keep),
                               xasprintf("%.0f", gate->config->keep_unfetched),
                               NULL};

    setsid();
    if (gate->config->mapped)
        account_become_alone(owner->st_uid, owner->st_gid);
    process_keep_fds(fds, COUNT_OF(fds), false);
    if (chdir("/") == 0)
        execve(gate->program, arguments, (char *[]){NULL});
    _exit(EXIT_GRIDRUN);
}

/* Its user can make it hang, which must not keep the other accounts waiting. */
static bool await_tidier(pid_t pid)
{
    const double give_up_at = time_monotonic() + ACCOUNT_SECONDS;
    int status = -1;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (time_monotonic() > give_up_at) {
            kill(pid, SIGKILL);
            return false;
        }
        usleep(10000);
    }
    return status == 0;
}

static void tidy_account(const struct gate *gate, char *folder)
{
    struct stat owner;

    if (lstat(folder, &owner) < 0 || !S_ISDIR(owner.st_mode)
        || (gate->config->mapped && !account_may_run_jobs(gate, owner.st_uid)))
        return;
    pid_t pid = fork();
    if (pid == 0)
        become_tidier(gate, folder, &owner);
    if (pid < 0 || !await_tidier(pid))
        log_line("warning: not all old jobs in %s were removed; the next round goes on", folder);
}

static void tidy(const struct gate *gate)
{
    struct words accounts = {0};
    struct error err;
    int turn = open(gate->registry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (flock(turn, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return; /* the last round is still at work */
    if (ledger_visit(gate->config, "", forget_if_dead, gate->config, &err) < 0)
        log_line("%s", err.text);
    registry_sweep(gate->registry);
    (void)!nice(NICENESS);
    folder_list(gate->accounts, &accounts);
    for (size_t i = 0; i < accounts.count; i++) {
        char *folder = path_join(gate->accounts, accounts.items[i]);
        tidy_account(gate, folder);
        free(folder);
    }
    words_clear(&accounts);
}

static _Noreturn void do_chores(const struct gate *gate, bool with_check)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO};
    sigset_t none;

    process_keep_fds(fds, COUNT_OF(fds), true);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (with_check)
        check_site(gate);
    tidy(gate);
    _exit(0);
}

double housekeeper_attend(struct housekeeper *housekeeper, const struct gate *gate)
{
    const double now = time_monotonic();
    const bool with_check = now >= housekeeper->check_at;

    if (now < housekeeper->tidy_at)
        return housekeeper->tidy_at - now;
    if (fork() == 0)
        do_chores(gate, with_check);
    housekeeper->tidy_at = now + MIN(HOUR, MAX(1, gate->config->keep / 2));
    if (with_check)
        housekeeper->check_at = now + DAY;
    return housekeeper->tidy_at - now;
}
