/* -genv and its family. */
#include "common/util/memory.h"
#include "launcher/cli/options_command.h"
#include "rsl/template.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* Variables that describe the submit host, the caller's session on it, or a job that gridrun
 * itself runs in, and so would mislead a rank elsewhere. */
static const char *const host_variables[] = {
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "SHLVL",
    "PWD",
    "OLDPWD",
    "HOST",
    "HOSTNAME",
    "MAIL",
    "TMPDIR",
    "TMP",
    "TEMP",
    "_",
    "LD_*",
    "X509_*",
    "SSH_*",
    "KRB5*",
    "XDG_*",
    "DBUS_*",
    "DISPLAY",
    "XAUTHORITY",
    "MANPATH",
    "MODULE*",
    "LOADEDMODULES",
    "_LMFILES_",
    "LMOD_*",
    "BASH_FUNC_*",
    "SLURM_*",
    "PBS_*",
    "PMI_*",
    "PMIX_*",
    "HYDRA_*",
    "MPI_LOCAL*",
    "GRIDRUN_*",
    "GLOBUS_*",
    "UCX_NET_DEVICES",
    "*_VISIBLE_DEVICES",
};

/* Variables that users set to tune a run, and that mpiexec would pass on. */
static const char *const tuning_variables[] = {
    "OMP_*", "GOMP_*", "KMP_*", "*_NUM_THREADS", "PETSC_OPTIONS", "HDF5_USE_FILE_LOCKING",
};

static void add_variable(struct strv *environment, const char *name, const char *value)
{
    char *entry = xasprintf("%s=%s", name, value);

    strv_take(environment, template_quote(entry));
    free(entry);
}

static bool describes_host(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(host_variables); i++)
        if (fnmatch(host_variables[i], name, 0) == 0)
            return true;
    return false;
}

void options_export_all(struct strv *environment)
{
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        char *name = xstrndup(*entry, length);
        if (length > 0 && (*entry)[length] && !describes_host(name))
            add_variable(environment, name, *entry + length + 1);
        free(name);
    }
}

static bool is_tuning(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tuning_variables); i++)
        if (fnmatch(tuning_variables[i], name, 0) == 0)
            return true;
    return false;
}

static bool is_provided(const struct subjob *subjob, const char *name)
{
    return strv_get(&subjob->environment, name) || (subjob->setup && strstr(subjob->setup, name))
           || (subjob->resources.cpus_per_rank && strcmp(name, "OMP_NUM_THREADS") == 0);
}

void options_list_unsent(const struct subjob *subjob, struct strv *names)
{
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (is_tuning(name) && !is_provided(subjob, name))
            strv_add(names, name);
        free(name);
    }
}

/* With no `value`, pass on the caller's; a variable that is unset here is not set there. */
static int export_variable(struct strv *environment, const char *name, const char *value,
                           struct error *err)
{
    if (!*name || strchr(name, '='))
        return error_set(err, "\"%s\" is not the name of a variable", name);
    if (strcmp(name, "GLOBUS_DUROC_SUBJOB_INDEX") == 0)
        return error_set(err, "gridrun sets %s itself; leave it out", name);
    if (value || (value = getenv(name)))
        add_variable(environment, name, value);
    return 0;
}

int option_read_variable(const struct use *use, struct error *err)
{
    const char *equals = strchrnul(use->value, '=');
    char *name = xstrndup(use->value, (size_t)(equals - use->value));
    int result = export_variable(use->target, name, *equals ? equals + 1 : use->second_value, err);

    free(name);
    return result;
}

int option_read_variable_list(const struct use *use, struct error *err)
{
    struct strv names = {};
    int result = 0;

    strv_split(&names, use->value, ", ");
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = export_variable(use->target, names.items[i], nullptr, err);
    strv_clear(&names);
    return result;
}
