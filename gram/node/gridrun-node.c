/* gridrun-node: runs one node's ranks for a job's manager.
 *
 * It is two processes, the helper and its parent. Both adopt orphans, and whichever outlives the
 * other kills every descendant, so no rank survives the death of one of them.
 *
 * With a path it reads that file in place of stdin, which some schedulers do not pass on.
 * With an option it is instead a holder (gram/holder_protocol.h), or one end of a kept ssh session:
 * see gram/node/ssh_mux/tether.h. */
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/owner.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"
#include "gass/install/runtime.h"
#include "gram/holder/holder.h"
#include "gram/holder_protocol.h"
#include "gram/node/helper.h"
#include "gram/node/rank_pages.h"
#include "gram/node/shm_leftovers.h"
#include "gram/node/ssh_mux/standby.h"
#include "gram/node/ssh_mux/tether.h"

#include <limits.h>
#include <math.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER_NAME "gridrun-node-"

static int read_config(const json_t *json, struct node_config *config, struct error *err)
{
    const char *version = json_get_string(json, "version");

    if (!version)
        return error_set(err, "this program is started by gridagent, not by hand");
    if (strcmp(version, PACKAGE_VERSION) != 0)
        return error_set(err,
                         "the node has gridrun %s and its head has %s; install the same on both",
                         PACKAGE_VERSION, version);
    if (DECODE(node_config, json, config, err) < 0)
        return error_set(err, "%s; install the same gridrun on the node and its head", err->text);
    return 0;
}

static int find_index(struct node *node, struct error *err)
{
    const char *variable = node->config->node_variable;
    const char *value = variable ? getenv(variable) : nullptr;

    node->index = node->config->node;
    if (variable && number_parse(value ? value : "", 0, INT_MAX, &node->index, err) < 0)
        return error_prefix(err, "%s", variable);
    return 0;
}

static void correct_environment(const struct strv *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        char *value = changes->items[i], *name = strsep(&value, "=");
        if (value)
            setenv(name, value, true);
        else
            unsetenv(name);
    }
}

/* The run folder's path holds the job's random id, so if it exists here it is the head's. */
static char *make_folder(struct node *node, struct error *err)
{
    const char *run_folder = node->config->run_folder, *temporary = node->config->temporary_folder;
    const char *parent = temporary ? temporary : getenv("TMPDIR");

    if (access(run_folder, W_OK) < 0)
        file_refresh(run_folder);
    node->sees_spool = access(run_folder, W_OK) == 0;
    if (node->sees_spool)
        parent = run_folder;
    char *folder = xasprintf("%s/" FOLDER_NAME "XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder)) {
        error_format(err, "cannot create %s: %m; set TMPDIR under [environment]", folder);
        free(folder);
        folder = nullptr;
    }
    return folder;
}

static void remove_folder(const char *folder)
{
    leftovers_remove_files(folder);
    file_remove_tree(folder);
}

/* A scheduler's SIGKILL ends both processes at once, and leaves the folder behind with the job's
 * proxy in it. So each job removes the folders that the account's earlier jobs left. */
static void remove_orphaned_folders(const char *own)
{
    char *parent = path_parent(own);
    struct strv names = {};
    struct stat status;

    folder_list(parent, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = path_join(parent, names.items[i]);
        if (text_after(names.items[i], FOLDER_NAME) && lstat(folder, &status) == 0
            && S_ISDIR(status.st_mode) && status.st_uid == getuid()
            && owner_look(folder, INFINITY).state == OWNER_GONE)
            remove_folder(folder);
        free(folder);
    }
    strv_clear(&names);
    free(parent);
}

/* A node that does not share the head's files has a runtime of its own. */
static void look_after_runtime(void)
{
    runtime_mark_used();
    runtime_keep_marking();
    runtime_remove_unused();
}

static int watch_helper(pid_t helper, const sigset_t *signals)
{
    int status = -1;

    for (int number; status < 0 && sigwait(signals, &number) == 0;) {
        if (number != SIGCHLD)
            kill(helper, SIGTERM);
        status = subprocess_wait(helper, 0);
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    log_line("the helper was killed by %s", subprocess_describe_end(status).text);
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
    /* A scheduler sends these to all of a job's processes, but they are meant for the ranks. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    subprocess_adopt_orphans();
    pid_t helper = fork();
    if (helper < 0) {
        log_line("cannot start the helper: %m");
        return EXIT_GRIDRUN;
    }
    if (helper > 0) {
        closefrom(STDERR_FILENO + 1);
        struct owner *owner = nullptr;
        struct error ignored;
        if (!node->sees_spool && owner_claim(node->folder, INFINITY, &owner, &ignored) > 0)
            remove_orphaned_folders(node->folder);
        if (!node->sees_spool)
            look_after_runtime();
        int status = watch_helper(helper, &signals);
        owner_release(owner);
        return status;
    }
    subprocess_adopt_orphans();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return getppid() == parent ? helper_run(node) : EXIT_GRIDRUN;
}

/* Takes the reference. */
static int serve_job(json_t *json)
{
    struct node_config config = {};
    struct node node = {.config = &config, .starter = getppid()};
    struct error err;
    char *folder = nullptr;
    int status = EXIT_GRIDRUN;

    if (read_config(json, &config, &err) == 0 && find_index(&node, &err) == 0
        && helper_need_fds(0, false, &err) == 0 && (folder = make_folder(&node, &err))) {
        node.folder = folder;
        correct_environment(&config.environment);
        status = run_pair(&node);
        subprocess_kill_all();
        remove_folder(folder);
    } else {
        log_line("%s", err.text);
    }
    free(folder);
    CLEAR(node_config, &config);
    json_decref(json);
    return status;
}

static int serve_job_in_file(const char *path)
{
    struct error err;

    file_refresh(path);
    json_t *config = json_read_file(path, &err);
    if (config)
        return serve_job(config);
    log_line("%s; the nodes must share the home folder", err.text);
    return EXIT_GRIDRUN;
}

int main(int count, char **arguments)
{
    if (count > 4 && strcmp(arguments[1], TETHER_OPTION) == 0)
        return tether_run(arguments + 2);
    if (count == 2 && strcmp(arguments[1], HOLDER_OPTION) == 0)
        return holder_run(json_read_fd(STDIN_FILENO));
    if (count == 2 && arguments[1][0] == '/')
        return serve_job_in_file(arguments[1]);
    if (count != 2 || strcmp(arguments[1], STANDBY_OPTION) != 0)
        return serve_job(json_read_fd(STDIN_FILENO));
    /* Skip OpenSSL's cleanup at exit, which costs each of a job's two processes a millisecond. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    json_t *config = standby_serve();
    if (!config)
        return 0;
    /* Erase the option, so that ps tells a job's processes from the standby. */
    memset(arguments[1], 0, strlen(arguments[1]));
    return serve_job(config);
}
