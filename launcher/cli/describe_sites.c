#include "launcher/cli/describe_sites.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/cli/describe_mistakes.h"
#include "rsl/contact.h"

#include <string.h>
#include <sys/stat.h>

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* To free; nullptr if there is none. */
static char *default_machine_file(void)
{
    const char *named = getenv("GRIDRUN_MACHINEFILE");

    if (named && *named)
        return xstrdup(named);
    if (is_file("machines"))
        return xstrdup("./machines");
    char *path = path_in_config("machines");
    if (is_file(path))
        return path;
    free(path);
    return nullptr;
}

static int read_machine_file(const char *path, struct machines *machines, struct error *err)
{
    char *text = file_read_text(path, SOURCE_MAX_BYTES, err);
    int result = text ? machines_parse_file(&(struct source){path, text, nullptr}, machines, err)
                      : describe_advise_on_path(path, "check the machine file's path", err);

    free(text);
    return result;
}

static bool lacks_contact(const struct subjob *subjob)
{
    for (; subjob; subjob = subjob->alternative)
        if (!subjob->contact)
            return true;
    return false;
}

static struct machines *own_hosts(struct command *command, size_t index)
{
    struct machines *hosts = &command->segments[command->job_file ? 0 : index].hosts;

    return hosts->count ? hosts : nullptr;
}

int describe_find_sites(struct command *command, const struct job *job, struct machines *shared,
                        struct error *err)
{
    size_t unnamed = 0, homeless = 0;
    bool any_site = false;

    for (size_t i = 0; i < job->subjob_count; i++) {
        unnamed += lacks_contact(&job->subjobs[i]);
        if (lacks_contact(&job->subjobs[i]) && !own_hosts(command, i))
            homeless++;
        any_site |= own_hosts(command, i) != nullptr;
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            any_site |= choice->contact != nullptr;
    }
    if ((command->machine_file && !homeless) || (own_hosts(command, 0) && !unnamed))
        return error_set(err,
                         "%s would go unused, since every rank has its site already; remove it",
                         command->machine_file ? "the machine file" : "-hosts");
    if (command->machine_file)
        return read_machine_file(command->machine_file, shared, err);
    if (own_hosts(command, 0)) {
        /* As in Hydra, later segments go on through the first one's list. */
        *shared = command->segments[0].hosts;
        command->segments[0].hosts = (struct machines){};
        return 0;
    }
    if (!homeless || command->options.local)
        return 0;
    char *path = default_machine_file();
    int result = path ? read_machine_file(path, shared, err) : 0;
    if (!path && any_site)
        result = error_set(err, "some ranks have a site and others have none; give each %s",
                           command->job_file ? "sub-job a resource_manager_contact, or use -hosts"
                                             : "segment -hosts");
    command->options.local = command->options.local_by_default = !path;
    free(path);
    return result;
}

int describe_count_bytes(size_t *bytes, const struct subjob *subjob, struct error *err)
{
    if ((*bytes += subjob_weight(subjob)) <= JOB_MAX_BYTES)
        return 0;
    return error_set(err,
                     "the sub-jobs add up to more than the limit of %s; use fewer, or fewer "
                     "arguments and variables",
                     size_format(JOB_MAX_BYTES).text);
}

static struct machines *sites_for(struct command *command, struct machines *shared, size_t index)
{
    return own_hosts(command, index) ? own_hosts(command, index) : shared;
}

/* Without -n, a program gets one pass over its site list. Returns the ranks to deal to `shared`. */
static long settle_counts(struct command *command, struct machines *shared, struct job *job)
{
    long total = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        struct subjob *subjob = &job->subjobs[i];
        const struct machines *sites = sites_for(command, shared, i);
        if (subjob->count == 0 && sites->count == 0)
            subjob->count = command->local_sites;
        if (subjob->count == 0)
            subjob->count = machines_round(sites, subjob->resources.ranks_per_node);
        if (sites == shared && lacks_contact(subjob) && total <= JOB_MAX_RANKS)
            total += subjob->count;
    }
    return total;
}

/* Whether the sub-job can be split between sites without changing its meaning. */
static bool can_split(const struct subjob *subjob)
{
    return !subjob->alternative && !subjob->independent && !subjob->resources.node_count;
}

/* Move `whole` to the end of `job`, as one sub-job or several. */
static int deal_subjob(struct subjob *whole, struct machines *sites, struct job *job, size_t *bytes,
                       struct error *err)
{
    while (sites->count > 0 && lacks_contact(whole)) {
        const char *contact = nullptr;
        long count = machines_deal(sites, whole->count, whole->resources.ranks_per_node, &contact);
        if (count == whole->count || !can_split(whole)) {
            for (struct subjob *choice = whole; choice; choice = choice->alternative)
                choice->contact = choice->contact ? choice->contact : xstrdup(contact);
            break;
        }
        struct subjob *part = ARRAY_APPEND(job->subjobs, job->subjob_count);
        *part = (struct subjob){.contact = xstrdup(contact), .count = count};
        subjob_inherit(part, whole);
        whole->count -= count;
        /* Only the first rank reads stdin, so the later parts get none. */
        free(whole->input.path);
        whole->input = (struct location){};
        if (describe_count_bytes(bytes, part, err) < 0)
            return -1;
        if (job->subjob_count >= JOB_MAX_SUBJOBS)
            break;
    }
    if (job->subjob_count >= JOB_MAX_SUBJOBS)
        return error_set(
            err,
            "the ranks change site more than the limit of %d times; give the sites larger counts",
            JOB_MAX_SUBJOBS);
    *ARRAY_APPEND(job->subjobs, job->subjob_count) = *whole;
    *whole = (struct subjob){};
    return 0;
}

int describe_deal(struct command *command, struct machines *shared, struct job *job,
                  struct error *err)
{
    long ranks = settle_counts(command, shared, job);
    struct subjob *outline = job->subjobs;
    size_t count = job->subjob_count, bytes = 0;
    int result = 0;

    if (shared->count == 0 && command->local_sites > 1)
        machines_add_local(shared, command->local_sites, ranks);
    job->subjobs = nullptr;
    job->subjob_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (result == 0)
            result = deal_subjob(&outline[i], sites_for(command, shared, i), job, &bytes, err);
        subjob_clear(&outline[i]);
    }
    free(outline);
    return result;
}

static void respell(struct subjob *subjob, json_t *spellings)
{
    struct contact contact;
    struct error ignored;

    if (!subjob->contact)
        subjob->contact = xstrdup("local0");
    if (contact_parse(subjob->contact, &contact, &ignored) < 0)
        return;
    char *site = xasprintf("%s %d %s", contact.host, contact.port, contact.service);
    const char *first = json_string_value(json_object_get(spellings, site));
    if (first) {
        free(subjob->contact);
        subjob->contact = xstrdup(first);
    } else {
        json_object_set_new(spellings, site, json_string_nocheck(subjob->contact));
    }
    free(site);
    contact_clear(&contact);
}

void describe_name_local_sites(struct job *job)
{
    json_t *spellings = json_object();

    for (size_t i = 0; i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            respell(choice, spellings);
    json_decref(spellings);
}
