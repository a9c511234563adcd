#include "launcher/check/check.h"

#include "common/util/log.h"
#include "common/util/memory.h"
#include "launcher/check/trial.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Returns the site's number, or -1. */
static long find_site(struct check *check, const struct subjob *subjob, struct error *err)
{
    struct site_defaults unused;
    size_t count = check->site_count;
    long site = sites_conf_find_route(subjob->contact, check->command->options.local,
                                      &check->routes, &count, &unused, err);

    if (count > check->site_count)
        *ARRAY_APPEND(check->sites, check->site_count) =
            (struct check_site){.name = xstrdup(subjob->contact),
                                .contact = check->routes[site].contact,
                                .model = subjob};
    return site;
}

struct check *check_create(const struct check_command *command, struct error *err)
{
    const struct job *job = command->job;
    struct check *check = xcalloc(1, sizeof *check);

    check->command = command;
    check->site_of = xcalloc(job->subjob_count, sizeof *check->site_of);
    for (size_t i = 0; i < job->subjob_count; i++) {
        long site = find_site(check, &job->subjobs[i], err);
        if (site < 0) {
            check_destroy(check);
            return nullptr;
        }
        check->site_of[i] = (size_t)site;
        check->sites[site].ranks += job->subjobs[i].count;
    }
    return check;
}

void check_say(const struct check *check, const char *format, ...)
{
    const struct options *options = &check->command->options;
    struct error line;

    error_format_rest(&line, format);
    if (options->verbose || (!options->quiet && isatty(STDERR_FILENO)))
        log_line("%s", line.text);
}

static void note(struct check_site *site, enum layer layer, enum result result, const char *detail)
{
    free(site->layers[layer].detail);
    site->layers[layer].detail = xstrdup(detail);
    site->layers[layer].result = result;
    site->has_failed |= result == RESULT_FAIL;
}

bool check_pass(struct check_site *site, enum layer layer, const char *format, ...)
{
    struct error detail;

    error_format_rest(&detail, format);
    note(site, layer, RESULT_PASS, detail.text);
    return true;
}

bool check_fail(struct check_site *site, enum layer layer, const char *format, ...)
{
    struct error detail;

    error_format_rest(&detail, format);
    note(site, layer, RESULT_FAIL, detail.text);
    return false;
}

static bool applies(const struct check *check, const struct check_site *site, enum layer layer)
{
    if (check->command->options.local)
        return layer >= LAYER_STAGING;
    if (site->contact.kind != SITE_AGENT)
        return layer >= LAYER_LOGIN && layer != LAYER_CREDENTIAL;
    return layer != LAYER_LOGIN;
}

void check_record_site(struct check *check, const struct check_site *site)
{
    for (enum layer layer = 0; layer < COUNT_OF(site->layers); layer++)
        if (applies(check, site, layer) || site->layers[layer].result == RESULT_FAIL)
            findings_add(&check->findings, layer, findings_name_sites(site->name, nullptr),
                         site->layers[layer].result, site->layers[layer].detail);
}

static struct subjob *add_subjob(struct job *job, const struct subjob *model, long ranks,
                                 const struct resources *resources, const struct location *program)
{
    struct subjob borrowed = {
        .executable = *program,
        .environment = model->environment,
        .library_path = model->library_path,
        .directory = model->directory,
        .setup = model->setup,
        .inputs = model->inputs, /* which only the setup may need */
        .input_count = model->setup ? model->input_count : 0,
        .username = model->username,
        .bind_to = model->bind_to,
        .resources = *resources,
    };
    struct subjob *subjob = ARRAY_APPEND(job->subjobs, job->subjob_count);

    borrowed.resources.node_count = MIN(borrowed.resources.node_count, ranks);
    *subjob = (struct subjob){.contact = xstrdup(model->contact), .count = ranks};
    subjob_inherit(subjob, &borrowed);
    return subjob;
}

struct subjob *check_add_subjob(struct job *job, const struct check_site *site, long ranks,
                                const struct location *program)
{
    return add_subjob(job, site->model, ranks, &site->model->resources, program);
}

void check_add_site(const struct check *check, struct job *job, const struct check_site *site,
                    const struct location *program, const char *argument)
{
    const struct job *given = check->command->job;

    for (size_t i = 0; i < given->subjob_count; i++) {
        if (site != &check->sites[check->site_of[i]])
            continue;
        const struct subjob *part = &given->subjobs[i];
        long ranks = site->has_spare_rank ? site->ranks : part->count;
        strv_add(&add_subjob(job, site->model, ranks, &part->resources, program)->arguments,
                 argument);
    }
}

enum mpi_mode check_choose_mode(const struct check *check)
{
    const char *first = nullptr;

    if (check->command->options.mpi != MPI_MODE_AUTO)
        return (enum mpi_mode)check->command->options.mpi;
    for (size_t i = 0; i < check->site_count; i++) {
        const char *name = check->sites[i].routable_mpi;
        if (check->sites[i].has_failed)
            continue;
        if (!name || (first && strcmp(first, name) != 0))
            return MPI_MODE_CARRIED;
        first = name;
    }
    return MPI_MODE_DIRECT;
}

void check_destroy(struct check *check)
{
    if (!check)
        return;
    for (struct check_site *site = check->sites; site < check->sites + check->site_count; site++) {
        for (size_t i = 0; i < COUNT_OF(site->layers); i++)
            free(site->layers[i].detail);
        contact_clear(&site->contact);
        free(site->name);
        free(site->tester.path);
        free(site->blacs);
        free(site->routable_mpi);
    }
    trials_destroy(check->trials);
    findings_clear(&check->findings);
    free(check->sites);
    free(check->routes);
    free(check->site_of);
    free(check);
}
