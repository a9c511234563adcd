#include "gram/node/environment.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/mpi_kinds.h"
#include "gram/node/open_checkpoint.h"
#include "gram/node/rank_pages.h"
#include "gram/node/shm_leftovers.h"
#include "gram/node/term_shield.h"
#include "transport/gateway/rank_contract.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

void environment_set_number(struct strv *environment, const char *name, long value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%ld", value);
    strv_set(environment, name, digits);
}

char *environment_proxy_path(const struct node *node)
{
    return path_join(node->folder, "proxy");
}

static void put_all(struct strv *environment, const struct strv *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        strv_put(environment, entries->items[i]);
}

void environment_begin(const struct node *node, const char *directory, struct strv *environment)
{
    strv_add_all(environment, environ);
    put_all(environment, &node->orders->environment);
    strv_set(environment, "PWD", directory);
}

static void append_to_list(struct strv *environment, const char *name, const char *item)
{
    const char *old = strv_get(environment, name);
    char *list = old && *old ? xasprintf("%s:%s", old, item) : xstrdup(item);

    strv_set(environment, name, list);
    free(list);
}

/* Those that start with PMIX_MCA_ are settings. */
static bool leads_to_launcher(const char *entry)
{
    return text_after(entry, "PMI_") || text_after(entry, RANK_CARRIER_VARIABLE)
           || (text_after(entry, "PMIX_") && !text_after(entry, "PMIX_MCA_"));
}

/* Inherited PMI variables would make MPICH look for another launcher, or for the job that started
 * this one. */
static void forget_other_launchers(struct strv *environment)
{
    struct strv kept = {};

    for (size_t i = 0; i < environment->count; i++)
        if (!leads_to_launcher(environment->items[i]))
            strv_add(&kept, environment->items[i]);
    strv_clear(environment);
    *environment = kept;
    strv_unset(environment, RANK_GATEWAY_VARIABLE);
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++)
        if (kind->unwanted)
            strv_unset(environment, kind->unwanted);
}

int environment_preload(struct strv *environment, const char *name, struct error *err)
{
    char *library = path_of_component(name, err);

    if (!library)
        return -1;
    /* LD_PRELOAD splits at blanks, and the search path does not. */
    if (strchr(library, ' ')) {
        *strrchr(library, '/') = '\0';
        append_to_list(environment, "LD_LIBRARY_PATH", library);
        append_to_list(environment, "LD_PRELOAD", name);
    } else {
        append_to_list(environment, "LD_PRELOAD", library);
    }
    free(library);
    return 0;
}

static void stop_preloading(struct strv *environment, const char *name)
{
    const char *list = strv_get(environment, "LD_PRELOAD");
    struct strv libraries = {};

    strv_split(&libraries, list ? list : "", ": ");
    strv_unset(environment, "LD_PRELOAD");
    for (size_t i = 0; i < libraries.count; i++)
        if (strcmp(basename(libraries.items[i]), name) != 0)
            append_to_list(environment, "LD_PRELOAD", libraries.items[i]);
    strv_clear(&libraries);
}

int environment_preload_front(struct strv *environment, struct error *err)
{
    stop_preloading(environment, RANK_LIBRARY_NAME);
    return environment_preload(environment, RANK_FRONT_NAME, err);
}

void environment_tune_carrier(const struct node_program *program, struct strv *environment)
{
    for (size_t i = 0; i < program->environment.count; i++) {
        if (!text_after(program->environment.items[i], "MPIR_CVAR_"))
            continue;
        char *entry = xasprintf(RANK_CARRIER_PREFIX "%s", program->environment.items[i]);
        strv_put(environment, entry);
        free(entry);
    }
    strv_set(environment, RANK_CARRIER_PREFIX "MPIR_CVAR_CH4_NETMOD", "ucx");
    strv_set(environment, RANK_CARRIER_PREFIX "MPIR_CVAR_CH4_NUM_VCIS", "1");
}

void environment_forbid_singletons(struct strv *environment)
{
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++)
        for (const char *const *guard = kind->guards; *guard; guard++)
            strv_put(environment, *guard);
}

static int shield_from_scheduler(const struct node *node, struct strv *environment,
                                 struct error *err)
{
    bool warns = node->orders->warning && node->orders->warning != SIGTERM;

    stop_preloading(environment, TERM_SHIELD_NAME);
    strv_unset(environment, TERM_SHIELD_WARNED_VARIABLE);
    if (!node->config->scheduled || (!warns && !open_checkpoint_is_possible(node)))
        return 0;
    environment_set_number(environment, TERM_SHIELD_SENDER_VARIABLE, node->starter);
    if (warns)
        strv_set(environment, TERM_SHIELD_WARNED_VARIABLE, "1");
    return environment_preload(environment, TERM_SHIELD_NAME, err);
}

int environment_complete(const struct node *node, const struct node_program *program,
                         struct strv *environment, struct error *err)
{
    char *proxy = environment_proxy_path(node);
    char *leftovers = leftovers_prefix(node->folder);
    long threads = program->cpus_per_rank;

    put_all(environment, &program->environment);
    forget_other_launchers(environment);
    for (size_t i = 0; i < program->library_path.count; i++)
        append_to_list(environment, "LD_LIBRARY_PATH", program->library_path.items[i]);
    if (threads && !strv_get(environment, "OMP_NUM_THREADS"))
        environment_set_number(environment, "OMP_NUM_THREADS", threads);
    strv_set(environment, "GRIDRUN_JOB", node->orders->job_id);
    environment_set_number(environment, "GRIDRUN_ATTEMPT", node->orders->attempt);
    strv_set(environment, "GRIDRUN_SITE", node->orders->site);
    environment_set_number(environment, "GLOBUS_DUROC_SUBJOB_INDEX", (long)program->subjob);
    if (node->orders->delegates)
        strv_set(environment, "X509_USER_PROXY", proxy);
    strv_set(environment, RANK_LEFTOVERS_VARIABLE, leftovers);
    free(leftovers);
    free(proxy);
    /* A program built with AddressSanitizer refuses to start behind any preloaded library. */
    append_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    /* A rank of another job may have started this one. */
    stop_preloading(environment, RANK_FRONT_NAME);
    stop_preloading(environment, RANK_PMI2_NAME);
    if (shield_from_scheduler(node, environment, err) < 0)
        return -1;
    return environment_preload(environment, RANK_LIBRARY_NAME, err);
}
