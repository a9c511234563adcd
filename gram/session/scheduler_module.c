#include "gram/session/scheduler_module.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gram/node/setup.h"

#include <string.h>
#include <unistd.h>

static const double PATIENCE_SECONDS = 30;

static const struct {
    const char *backend, *command, *modules;
} schedulers[] = {
    {"slurm", "sbatch", "slurm"},
    {"sge", "qsub", "sge gridengine uge"},
    {"pbs", "qsub", "pbs pbspro openpbs torque"},
};

static bool is_in_path(const char *command)
{
    struct strv folders = {};
    bool found = false;

    strv_split(&folders, getenv("PATH") ? getenv("PATH") : "", ":");
    for (size_t i = 0; !found && i < folders.count; i++) {
        char *path = path_join(folders.items[i], command);
        found = access(path, X_OK) == 0;
        free(path);
    }
    strv_clear(&folders);
    return found;
}

static void take_variables_of(const char *script)
{
    struct strv environment = {};
    struct error ignored;

    strv_add_all(&environment, environ);
    struct setup *setup = setup_start(script, "/", &environment, &ignored);
    bool is_loaded = setup && setup_await(setup, PATIENCE_SECONDS, &environment);
    strv_unset(&environment, "PWD");
    for (size_t i = 0; is_loaded && i < environment.count; i++) {
        char *value = environment.items[i], *name = strsep(&value, "=");
        if (value)
            setenv(name, value, true);
    }
    setup_destroy(setup);
    strv_clear(&environment);
}

void scheduler_module_load(const struct backend *backend)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        const char *command = schedulers[i].command;
        if (strcmp(schedulers[i].backend, backend->name) != 0 || is_in_path(command))
            continue;
        char *script =
            xasprintf("for name in %s; do command -v %s || module load $name; done; command -v %s",
                      schedulers[i].modules, command, command);
        take_variables_of(script);
        free(script);
    }
}
