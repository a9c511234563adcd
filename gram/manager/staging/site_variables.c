#include "gram/manager/staging/site_variables.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <sys/utsname.h>

static void define_location(struct strv *variables)
{
    struct error ignored;
    char *agent = path_of_component("gridagent", &ignored);
    char *folder = path_parent(agent ? agent : "/"), *prefix = path_parent(folder);

    strv_set(variables, "GLOBUS_LOCATION", prefix);
    free(prefix);
    free(folder);
    free(agent);
}

void variables_define(const struct site_job *job, const char *job_directory, struct strv *variables)
{
    const struct plan_site *site = &job->plan->sites[job->site];
    struct utsname system = {};

    uname(&system);
    const char *const fixed[][2] = {
        {"HOME", getenv("HOME")},
        {"LOGNAME", getenv("LOGNAME")},
        {"GLOBUS_ID", job->start.login->subject},
        {"GLOBUS_HOST_MANUFACTURER", "unknown"},
        {"GLOBUS_HOST_CPUTYPE", system.machine},
        {"GLOBUS_HOST_OSNAME", system.sysname},
        {"GLOBUS_HOST_OSVERSION", system.release},
        {"GLOBUS_GATEKEEPER_HOST", site->host},
        {"GLOBUS_GATEKEEPER_SUBJECT", job->start.login->host_subject},
        {"GLOBUS_GRAM_JOB_ID", job->plan->id},
        {"GRIDRUN_JOB_DIRECTORY", job_directory},
        {"GRIDRUN_SITE", job->config->name},
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        strv_set(variables, fixed[i][0], fixed[i][1] ? fixed[i][1] : "");
    strv_take(variables, xasprintf("GLOBUS_GATEKEEPER_PORT=%d", site->port));
    strv_take(variables, xasprintf("GLOBUS_GRAM_JOB_CONTACT=https://%s:%d/v1/jobs/%s", site->host,
                                   site->port, job->name.text));
    define_location(variables);
}
