#include "gram/node/spawn.h"

#include "common/util/file.h"
#include "common/util/subprocess.h"
#include "gram/node/binding.h"
#include "gram/node/environment.h"
#include "transport/gateway/rank_contract.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above 9, which wrapper scripts take for their own. */
enum { PMI_FD = 20, PAGE_FD, LAYOUT_FD, GATEWAY_FD, LIFELINE_FD, CARRIER_PMI_FD, FD_COUNT };

static void set_carriers(struct strv *environment, const struct rank_spawn *spawn)
{
    strv_set(environment, RANK_CARRIER_VARIABLE, spawn->carrier);
    environment_set_number(environment, RANK_CARRIER_PREFIX "PMI_RANK", spawn->rank);
    environment_set_number(environment, RANK_CARRIER_PREFIX "PMI_SIZE", spawn->size);
    environment_set_number(environment, RANK_CARRIER_PREFIX "PMI_FD", CARRIER_PMI_FD);
    environment_set_number(environment, RANK_CARRIER_PREFIX "MPI_LOCALRANKID", spawn->local_rank);
    environment_set_number(environment, RANK_CARRIER_PREFIX "MPI_LOCALNRANKS", spawn->local_size);
    environment_set_number(environment, RANK_OWN_PREFIX "PMI_RANK", spawn->site_rank);
    environment_set_number(environment, RANK_OWN_PREFIX "PMI_SIZE", spawn->site_size);
    environment_tune_carrier(spawn->line->program, environment);
}

static int fill_environment(const struct rank_spawn *spawn, struct strv *environment,
                            struct error *err)
{
    struct stat pmi = {};

    fstat(spawn->pmi, &pmi);
    strv_add_all(environment, spawn->line->environment.items);
    for (size_t i = 0; i < spawn->variables.count; i++)
        strv_put(environment, spawn->variables.items[i]);
    environment_set_number(environment, "PMI_RANK", spawn->rank);
    environment_set_number(environment, "PMI_SIZE", spawn->size);
    environment_set_number(environment, "PMI_FD", PMI_FD);
    environment_set_number(environment, RANK_PMI_INODE_VARIABLE, (long)pmi.st_ino);
    environment_set_number(environment, "MPI_LOCALRANKID", spawn->local_rank);
    environment_set_number(environment, "MPI_LOCALNRANKS", spawn->local_size);
    environment_set_number(environment, RANK_PAGE_VARIABLE, PAGE_FD);
    environment_set_number(environment, RANK_LAYOUT_VARIABLE, LAYOUT_FD);
    if (spawn->gateway >= 0)
        environment_set_number(environment, RANK_GATEWAY_VARIABLE, GATEWAY_FD);
    if (spawn->size > 1)
        environment_forbid_singletons(environment);
    if (!spawn->carrier)
        return 0;
    set_carriers(environment, spawn);
    if (environment_preload_front(environment, err) < 0)
        return -1;
    return spawn->undecided ? environment_preload(environment, RANK_LIBRARY_NAME, err) : 0;
}

/* Runs in the child, since the helper could not raise a hard limit again after lowering it. */
static int take_shell_state(const void *context)
{
    const struct shell_state *shell = context;

    umask(shell->umask);
    for (size_t resource = 0; resource < shell->limit_count; resource++)
        if (setrlimit(resource, &shell->limits[resource]) < 0)
            return -1;
    return 0;
}

/* A child inherits its parent's CPU affinity, so the helper takes on the rank's while it starts
 * it. */
static pid_t spawn_bound(const struct rank_spawn *spawn, const struct process_spec *spec,
                         struct error *err)
{
    const struct command_line *line = spawn->line;
    cpu_set_t allowed;

    if (!line->program->bind_to)
        return subprocess_start(spec, err).pid;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return error_set(err, "cannot bind ranks on this node: %m");
    cpu_set_t chosen =
        binding_choose(&allowed, line->program->bind_to, spawn->position,
                       line->program->cpus_per_rank ? line->program->cpus_per_rank : 1);
    if (sched_setaffinity(0, sizeof chosen, &chosen) < 0)
        return error_set(err, "cannot bind ranks on this node: %m");
    pid_t pid = subprocess_start(spec, err).pid;
    sched_setaffinity(0, sizeof allowed, &allowed);
    return pid;
}

static void tie_lifeline(int lifeline, pid_t group)
{
    if (fcntl(lifeline, F_SETOWN, -group) == 0 && fcntl(lifeline, F_SETSIG, SIGKILL) == 0)
        fcntl(lifeline, F_SETFL, O_ASYNC);
}

pid_t spawn_rank(const struct rank_spawn *spawn, struct error *err)
{
    const struct command_line *line = spawn->line;
    struct strv environment = {};
    int fds[FD_COUNT];

    for (size_t i = 0; i < FD_COUNT; i++)
        fds[i] = PROCESS_CLOSED;
    fds[STDIN_FILENO] = spawn->input < 0 ? PROCESS_NULL : spawn->input;
    fds[STDOUT_FILENO] = spawn->output;
    fds[STDERR_FILENO] = spawn->error;
    fds[PMI_FD] = spawn->pmi;
    fds[PAGE_FD] = spawn->page;
    fds[LAYOUT_FD] = spawn->layout;
    fds[GATEWAY_FD] = spawn->gateway < 0 ? PROCESS_CLOSED : spawn->gateway;
    fds[LIFELINE_FD] = spawn->lifeline;
    fds[CARRIER_PMI_FD] = spawn->carrier ? spawn->carrier_pmi : PROCESS_CLOSED;
    if (fill_environment(spawn, &environment, err) < 0) {
        strv_clear(&environment);
        return -1;
    }
    const struct process_spec spec = {.program = line->path,
                                      .arguments = line->arguments.items,
                                      .environment = environment.items,
                                      .directory = line->directory,
                                      .fds = fds,
                                      .fd_count = FD_COUNT,
                                      .prepare = line->shell ? take_shell_state : nullptr,
                                      .context = line->shell};
    pid_t pid = spawn_bound(spawn, &spec, err);
    if (pid > 0)
        tie_lifeline(spawn->lifeline, pid);
    strv_clear(&environment);
    return pid;
}
