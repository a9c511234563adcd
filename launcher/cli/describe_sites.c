#include "launcher/cli/describe_sites.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/cli/describe_here.h"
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
static char *default_node_file(void)
{
    const char *named = getenv("HYDRA_HOST_FILE");

    named = named ? named : getenv("I_MPI_HYDRA_HOST_FILE");
    return named && *named ? xstrdup(named) : nullptr;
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

static int read_lists(struct command *command, const struct job *job, struct machines *shared,
                      struct error *err)
{
    size_t unnamed = 0, homeless = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        unnamed += lacks_contact(&job->subjobs[i]);
        if (lacks_contact(&job->subjobs[i]) && !own_hosts(command, i))
            homeless++;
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
    char *path = command->names_nodes ? default_node_file() : default_machine_file();
    int result = path ? read_machine_file(path, shared, err)
                      : machines_parse_list(CONTACT_HERE, shared, err);
    command->names_no_site = !path;
    free(path);
    return result;
}

static bool lists_only_here(const struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++)
        if (!contact_is_here(machines->items[i].contact))
            return false;
    return true;
}

static bool stays_here(const struct command *command, const struct job *job,
                       const struct machines *shared)
{
    for (size_t i = 0; i < command->segment_count; i++)
        if (!lists_only_here(&command->segments[i].hosts))
            return false;
    for (size_t i = 0; i < job->subjob_count; i++)
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            if (choice->contact && !contact_is_here(choice->contact))
                return false;
    return lists_only_here(shared);
}

int describe_find_sites(struct command *command, struct job *job, struct machines *shared,
                        struct error *err)
{
    if (read_lists(command, job, shared, err) < 0)
        return -1;
    if (command->options.local)
        return 0;
    batch_job_count_by_gpus();
    batch_job_find(&command->batch, &command->batch_problem);
    describe_mark_here(command, shared);
    for (size_t i = 0; i < command->segment_count; i++)
        describe_mark_here(command, &command->segments[i].hosts);
    describe_mark_here_in_job(job);
    command->options.local = command->options.local_by_default = stays_here(command, job, shared);
    return 0;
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

/* In a batch job, "here" without a count stands for every slot. */
static void count_here(const struct command *command, struct machines *sites,
                       const struct subjob *subjob)
{
    for (struct machine *site = sites->items; site < sites->items + sites->count; site++)
        if (!site->count && !site->node && contact_is_here(site->contact))
            site->count = describe_count_slots(command, subjob);
}

/* Whether the sub-job can be split between sites without changing its meaning. */
static bool can_split(const struct subjob *subjob)
{
    return !subjob->alternative && !subjob->independent && !subjob->resources.node_count;
}

static bool lists_only_nodes(const struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++)
        if (!machines->items[i].node)
            return false;
    return true;
}

/* Prepare a list for `ranks` in all. Sites that have no counts get their ranks in blocks, since
 * neighbouring ranks talk most. */
static void arrange(const struct command *command, struct machines *sites,
                    const struct subjob *first, long ranks, bool may_split)
{
    long per_node = first->resources.ranks_per_node;

    if (lists_only_nodes(sites))
        describe_map_nodes(command, sites, ranks, per_node);
    else if (may_split && !machines_have_counts(sites))
        machines_make_blocks(sites, ranks, per_node, per_node ? per_node : 1);
    count_here(command, sites, first);
}

/* Without -n, a program gets one pass over its site list. */
static void settle_count(const struct command *command, struct machines *sites,
                         struct subjob *subjob)
{
    long per_node = subjob->resources.ranks_per_node;

    if (subjob->count)
        return;
    count_here(command, sites, subjob);
    subjob->count = sites->count ? machines_round(sites, per_node)
                                 : command->local_sites * (per_node ? per_node : 1);
}

/* Returns the ranks to deal to `shared`. */
static long settle_lists(struct command *command, struct machines *shared, struct job *job)
{
    const struct subjob *first = nullptr;
    bool may_split = true;
    long total = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        struct subjob *subjob = &job->subjobs[i];
        struct machines *sites = sites_for(command, shared, i);
        settle_count(command, sites, subjob);
        if (sites != shared) {
            arrange(command, sites, subjob, subjob->count, true);
        } else if (lacks_contact(subjob) && total <= JOB_MAX_RANKS) {
            first = first ? first : subjob;
            total += subjob->count;
            may_split = may_split && can_split(subjob);
        }
    }
    if (first)
        arrange(command, shared, first, total, may_split);
    return total;
}

/* Move `whole` to the end of `job`, as one sub-job or several. */
static int deal_subjob(struct subjob *whole, struct machines *sites, struct job *job, size_t *bytes,
                       struct error *err)
{
    while (sites->count > 0 && lacks_contact(whole)) {
        const char *contact = nullptr;
        struct strv placement = {};
        long count = machines_deal(sites, whole->count, whole->resources.ranks_per_node, &contact,
                                   &placement);
        if (count == whole->count || !can_split(whole)) {
            strv_add_all(&whole->resources.placement, placement.items);
            strv_clear(&placement);
            for (struct subjob *choice = whole; choice; choice = choice->alternative)
                choice->contact = choice->contact ? choice->contact : xstrdup(contact);
            break;
        }
        struct subjob *part = ARRAY_APPEND(job->subjobs, job->subjob_count);
        *part = (struct subjob){
            .contact = xstrdup(contact), .count = count, .resources.placement = placement};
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
    long ranks = settle_lists(command, shared, job);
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
    for (size_t i = 0; command->options.local_by_default && i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            replace_text(&choice->contact, nullptr);
    return result < 0 ? -1 : describe_place_here(command, job, err);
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
