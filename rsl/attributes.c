#include "rsl/attributes.h"

#include "common/util/memory.h"
#include "rsl/nearest.h"

#include <assert.h>
#include <ctype.h>

#define DRAFT(member) .offset = offsetof(struct draft, member)
#define AT(member) DRAFT(subjob.member)
#define COUNTED_BY(member) .count_offset = offsetof(struct draft, subjob.member)
#define INPUTS AT(inputs), COUNTED_BY(input_count), .repeats = true
#define OUTPUTS AT(outputs), COUNTED_BY(output_count), .repeats = true
#define CHECKPOINTS AT(checkpoints), COUNTED_BY(checkpoint_count), .repeats = true

#define NO_RESTART "a job is never taken over from an earlier manager; submit it again"
#define NO_LOG "gridrun -v and --report tell what happened to the job"
#define NO_BROKER "gridrun does not choose among sites"
#define ASK_SCHEDULER "ask the scheduler for it, with --scheduler-arg"
#define OWN_PROXY "gridrun delegates a proxy by itself"
#define SITES_CACHE "each site runs its own cache"

/* -dumprsl writes them in this order. */
const struct attribute attributes[] = {
    /* DUROC */
    {"resource_manager_contact", FORM_CONTACT, AT(contact)},
    {"resource_manager_name", FORM_CONTACT, AT(contact), .synonym = true},
    {"label", FORM_TEXT, AT(label)},
    {"subjob_start_type", FORM_START_TYPE, AT(start)},
    {"subjob_comms_type", FORM_COMMS_TYPE, AT(independent)},

    /* GRAM */
    {"count", FORM_COUNT, AT(count), .max = JOB_MAX_RANKS},
    {"job_type", FORM_JOB_TYPE, DRAFT(single)},
    {"executable", FORM_LOCATION, AT(executable)},
    {"arguments", FORM_TEMPLATES, AT(arguments)},
    {"directory", FORM_TEMPLATE, AT(directory)},
    {"environment", FORM_ENVIRONMENT, AT(environment), .repeats = true},
    {"library_path", FORM_TEMPLATES, AT(library_path)},
    {"scratch_dir", FORM_TEMPLATE, AT(scratch_parent)},
    {"username", FORM_TEXT, AT(username)},
    {"stdin", FORM_LOCATION, AT(input)},
    {"stdout", FORM_DESTINATIONS, AT(stdout_to), COUNTED_BY(stdout_count)},
    {"stderr", FORM_DESTINATIONS, AT(stderr_to), COUNTED_BY(stderr_count)},
    {"file_stage_in", FORM_STAGE_IN, INPUTS},
    {"file_stage_in_shared", FORM_STAGE_IN, INPUTS, .shared = true, .synonym = true},
    {"file_stage_out", FORM_STAGE_OUT, OUTPUTS},
    {"file_clean_up", FORM_TEMPLATES, AT(clean_up), .repeats = true},
    {"host_count", FORM_COUNT, AT(resources.node_count), .max = JOB_MAX_RANKS},
    {"max_wall_time", FORM_MINUTES, AT(resources.wall_time)},
    {"max_time", FORM_MINUTES, AT(resources.wall_time), .synonym = true},
    {"max_cpu_time", FORM_MINUTES, AT(resources.cpu_time)},
    {"max_memory", FORM_MEGABYTES, AT(resources.memory_per_rank)},
    {"min_memory", FORM_MEGABYTES, AT(resources.memory_per_rank), .synonym = true},
    {"queue", FORM_TEXT, AT(resources.queue)},
    {"project", FORM_TEXT, AT(resources.project)},
    {"dry_run", FORM_FLAG, DRAFT(dry_run)},
    {.name = "gram_my_job", FORM_IGNORED},
    {.name = "proxy_timeout", FORM_IGNORED},
    {.name = "two_phase", FORM_IGNORED},
    {.name = "expiration", FORM_IGNORED},
    {.name = "save_state", FORM_IGNORED},
    {.name = "restart_contacts", FORM_IGNORED},
    {"stdout_position", FORM_IGNORED, .harmless = "0", .reason = NO_RESTART},
    {"stderr_position", FORM_IGNORED, .harmless = "0", .reason = NO_RESTART},
    {"save_job_description", FORM_HINT, .harmless = "no", .reason = "-dumprsl prints the job"},
    {"restart", FORM_REFUSED, .reason = NO_RESTART},
    {"gass_cache", FORM_HINT, .reason = SITES_CACHE},
    {"remote_io_url", FORM_REFUSED,
     .reason = "a running job cannot reach the submit host; use file_stage_in and file_stage_out"},
    {"log_level", FORM_HINT, .reason = NO_LOG},
    {"log_pattern", FORM_HINT, .reason = NO_LOG},
    /* Removed before relations are read. It is listed so that a misspelling gets a suggestion. */
    {"rsl_substitution", FORM_REFUSED, .reason = "it stands alone; put it in a request, after &"},

    /* gridrun's own */
    {"job_name", FORM_TEXT, DRAFT(job_name)},
    {"note", FORM_TEXTS, DRAFT(notes), .repeats = true},
    {"appnum", FORM_INDEX, DRAFT(appnum), .max = JOB_MAX_RANKS},
    {"search_path", FORM_FLAG, DRAFT(search_path)},
    {"stage_libraries", FORM_FLAG, AT(stage_libraries)},
    {"software", FORM_LOCATION, AT(software)},
    {"setup", FORM_TEXT, AT(setup)},
    {"bind_to", FORM_BINDING, AT(bind_to)},
    {"ranks_per_node", FORM_COUNT, AT(resources.ranks_per_node), .max = JOB_MAX_RANKS},
    {"cpus_per_rank", FORM_COUNT, AT(resources.cpus_per_rank), .max = JOB_MAX_PER_RANK},
    {"gpus_per_rank", FORM_INDEX, AT(resources.gpus_per_rank), .max = JOB_MAX_PER_RANK},
    {"mem_per_rank", FORM_MEGABYTES, AT(resources.memory_per_rank), .synonym = true},
    {"scheduler_arguments", FORM_TEXTS, AT(resources.scheduler_arguments)},
    {"placement", FORM_TEXTS, AT(resources.placement)},
    {"file_stage_out_pattern", FORM_STAGE_OUT, OUTPUTS, .patterned = true, .synonym = true},
    {"file_stage_in_matching", FORM_STAGE_IN, INPUTS, .matches = true, .synonym = true},
    {"file_stage_out_matching", FORM_STAGE_OUT, OUTPUTS, .patterned = true, .matches = true,
     .synonym = true},
    {"sync", FORM_LOCATION, AT(sync)},
    {"sync_ignore", FORM_TEXTS, AT(sync_ignore), .repeats = true},
    {"exclude", FORM_TEXTS, AT(exclude), .repeats = true},
    {"checkpoint", FORM_STAGE_IN, CHECKPOINTS},
    {"checkpoint_matching", FORM_STAGE_IN, CHECKPOINTS, .matches = true, .synonym = true},
    {"retries", FORM_INDEX, DRAFT(long_run.retries), .max = JOB_MAX_RETRIES},
    {"signal", FORM_SIGNAL, DRAFT(long_run.signal)},
    {"grace", FORM_MINUTES, DRAFT(long_run.grace)},

    /* xRSL */
    {"input_files", FORM_XRSL_IN, INPUTS, .synonym = true},
    {"output_files", FORM_XRSL_OUT, OUTPUTS, .synonym = true},
    {"executables", FORM_TEMPLATES, AT(executables), .repeats = true},
    {"join", FORM_FLAG, DRAFT(join)},
    {"wall_time", FORM_MINUTES, AT(resources.wall_time), .synonym = true},
    {"cpu_time", FORM_MINUTES, AT(resources.cpu_time), .synonym = true},
    {"memory", FORM_MEGABYTES, AT(resources.memory_per_rank), .synonym = true},
    {"count_per_node", FORM_COUNT, AT(resources.ranks_per_node), .max = JOB_MAX_RANKS,
     .synonym = true},
    {"rerun", FORM_INDEX, DRAFT(long_run.retries), .max = JOB_MAX_RETRIES, .synonym = true},
    {"cluster", FORM_CONTACT, AT(contact), .synonym = true},
    {"architecture", FORM_TEXT, AT(architecture)},
    {"opsys", FORM_IGNORED, .harmless = "linux",
     .reason = "sites publish no distribution; name one that has it, and remove the attribute"},
    {"run_time_environment", FORM_REFUSED,
     .reason = "sites publish no environments; load one with (setup=\"module load NAME\")"},
    {"start_time", FORM_REFUSED,
     .reason = "jobs are queued at once; ask the scheduler, in scheduler_arguments"},
    {"exclusive_execution", FORM_HINT, .harmless = "no", .reason = ASK_SCHEDULER},
    {"priority", FORM_HINT, .reason = ASK_SCHEDULER},
    {"notify", FORM_HINT, .reason = "gridrun sends no mail; " ASK_SCHEDULER},
    {"gmlog", FORM_HINT, .reason = NO_LOG},
    {"job_report", FORM_HINT, .reason = NO_LOG},
    {"life_time", FORM_HINT, .reason = "the site decides how long it keeps a job"},
    {"acl", FORM_HINT, .reason = "only its owner can see or change a job"},
    {"cache", FORM_HINT, .reason = SITES_CACHE},
    {"ftp_threads", FORM_HINT, .reason = "gridrun chooses the number of streams"},
    {"credential_server", FORM_HINT, .reason = OWN_PROXY},
    {"delegation_id", FORM_HINT, .reason = OWN_PROXY},
    {"benchmarks", FORM_HINT, .reason = NO_BROKER},
    {"disk", FORM_HINT, .reason = NO_BROKER},
    {"grid_time", FORM_HINT, .reason = NO_BROKER},
    {"middleware", FORM_HINT, .reason = NO_BROKER},
    {"node_access", FORM_HINT, .reason = NO_BROKER},
    {},
};

static_assert(COUNT_OF(attributes) <= ATTRIBUTES_MAX, "struct draft has a flag for each attribute");

static bool same_name(const char *written, const char *known)
{
    for (;; written++, known++) {
        while (*written == '_')
            written++;
        if (*known == '_')
            known++;
        if (tolower((unsigned char)*written) != *known)
            return false;
        if (!*known)
            return true;
    }
}

const struct attribute *attribute_find(const char *name, struct error *err)
{
    struct nearest nearest = {.wrong = name};

    for (const struct attribute *attribute = attributes; attribute->name; attribute++)
        if (same_name(name, attribute->name))
            return attribute;
    for (const struct attribute *attribute = attributes; attribute->name; attribute++)
        nearest_offer(&nearest, attribute->name);
    error_format(err, "there is no attribute \"%.100s\"", name);
    nearest_advise(&nearest, "see gridrun-rsl(5) for the list", err);
    return nullptr;
}
