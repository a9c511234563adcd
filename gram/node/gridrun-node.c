/* gridrun-node: runs one node's ranks for a job's manager.
 *
 * It is two processes, the helper and its parent. Both adopt orphans, and whichever outlives the
 * other kills every descendant, so no rank survives the death of one of them. */
#include "common/file.h"
#include "common/json.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/node/helper.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BRIEFING_LIMIT = 1 << 20 };

static json_t *read_briefing(struct error *err)
{
    char *text =
        isatty(STDIN_FILENO) ? NULL : file_read_fd(STDIN_FILENO, BRIEFING_LIMIT, NULL, err);
    json_t *briefing = text ? json_loads(text, 0, NULL) : NULL;
    const char *version = json_get_string(briefing, "version");

    free(text);
    if (!version)
        error_format(err, "this program is started by gridagent, not by hand");
    else if (strcmp(version, PACKAGE_VERSION) != 0)
        error_format(err, "the node has gridrun %s and its head has %s; install the same on both",
                     PACKAGE_VERSION, version);
    else
        return briefing;
    json_decref(briefing);
    return NULL;
}

/* The run folder's path holds the job's random id, so if it exists here it is the head's. */
static char *make_folder(struct node *node, struct error *err)
{
    char *run_folder = json_get_bytes(node->briefing, "run_folder");
    char *temporary = json_get_bytes(node->briefing, "temporary_folder");
    const char *parent = temporary ? temporary : getenv("TMPDIR");

    node->sees_spool = run_folder && access(run_folder, W_OK) == 0;
    if (node->sees_spool)
        parent = run_folder;
    char *folder = xasprintf("%s/gridrun-node-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder)) {
        error_format(err, "cannot create %s: %m; set TMPDIR under [environment]", folder);
        free(folder);
        folder = NULL;
    }
    free(temporary);
    free(run_folder);
    return folder;
}

static int watch_helper(pid_t helper, const sigset_t *signals)
{
    int status = 0;

    for (int number; sigwait(signals, &number) == 0;) {
        if (number != SIGCHLD)
            kill(helper, SIGTERM);
        if (waitpid(helper, &status, WNOHANG) == helper)
            break;
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    log_line("the helper was killed by %s", process_describe_end(status).text);
    return EXIT_GRIDRUN;
}

static int run_pair(struct node *node)
{
    pid_t parent = getpid();
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    process_adopt_orphans();
    pid_t helper = fork();
    if (helper < 0) {
        log_line("cannot start the helper: %m");
        return EXIT_GRIDRUN;
    }
    if (helper > 0) {
        closefrom(STDERR_FILENO + 1);
        return watch_helper(helper, &signals);
    }
    process_adopt_orphans();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return getppid() == parent ? helper_run(node) : EXIT_GRIDRUN;
}

int main(void)
{
    struct error err;
    json_t *briefing = read_briefing(&err);
    struct node node = {.briefing = briefing, .index = json_get_integer(briefing, "node")};
    char *folder = briefing ? make_folder(&node, &err) : NULL;
    int status = EXIT_GRIDRUN;

    if (folder) {
        node.folder = folder;
        process_raise_fd_limit();
        status = run_pair(&node);
        process_kill_descendants();
        file_remove_tree(folder);
    } else {
        log_line("%s", err.text);
    }
    free(folder);
    json_decref(briefing);
    return status;
}
