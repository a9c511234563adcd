#include "rsl/job.h"

#include "common/util/memory.h"
#include "rsl/members.h"

#include <string.h>
#include <unistd.h>

#define AT(member) .offset = offsetof(struct subjob, member)
#define COUNTED_BY(member) .count_offset = offsetof(struct subjob, member)

const struct member subjob_members[] = {
    {"contact", MEMBER_TEXT, AT(contact)},
    {"label", MEMBER_TEXT, AT(label)},
    {"count", MEMBER_NUMBER, AT(count), .max = JOB_MAX_RANKS},
    {"appnum", MEMBER_NUMBER, AT(appnum), .max = JOB_MAX_RANKS},
    {"start", MEMBER_START, AT(start)},
    {"independent", MEMBER_FLAG, AT(independent)},
    {"executable", MEMBER_LOCATION, AT(executable)},
    {"directory_first", MEMBER_FLAG, AT(directory_first)},
    {"stage_libraries", MEMBER_FLAG, AT(stage_libraries)},
    {"arguments", MEMBER_WORDS, AT(arguments)},
    {"environment", MEMBER_WORDS, AT(environment)},
    {"library_path", MEMBER_WORDS, AT(library_path)},
    {"directory", MEMBER_TEXT, AT(directory)},
    {"scratch_parent", MEMBER_TEXT, AT(scratch_parent)},
    {"software", MEMBER_LOCATION, AT(software)},
    {"software_key", MEMBER_TEXT, AT(software_key)},
    {"setup", MEMBER_TEXT, AT(setup)},
    {"username", MEMBER_TEXT, AT(username)},
    {"architecture", MEMBER_TEXT, AT(architecture)},
    {"bind_to", MEMBER_TEXT, AT(bind_to)},
    {"ranks_per_node", MEMBER_NUMBER, AT(resources.ranks_per_node), .max = JOB_MAX_RANKS},
    {"node_count", MEMBER_NUMBER, AT(resources.node_count), .max = JOB_MAX_RANKS},
    {"cpus_per_rank", MEMBER_NUMBER, AT(resources.cpus_per_rank), .max = JOB_MAX_PER_RANK},
    {"gpus_per_rank", MEMBER_NUMBER, AT(resources.gpus_per_rank), .max = JOB_MAX_PER_RANK},
    {"memory_per_rank", MEMBER_BYTES, AT(resources.memory_per_rank)},
    {"wall_time", MEMBER_SECONDS, AT(resources.wall_time)},
    {"cpu_time", MEMBER_SECONDS, AT(resources.cpu_time)},
    {"queue", MEMBER_TEXT, AT(resources.queue)},
    {"project", MEMBER_TEXT, AT(resources.project)},
    {"scheduler_arguments", MEMBER_WORDS, AT(resources.scheduler_arguments)},
    {"placement", MEMBER_WORDS, AT(resources.placement)},
    {"stdin", MEMBER_LOCATION, AT(input)},
    {"stdout", MEMBER_LOCATIONS, AT(stdout_to), COUNTED_BY(stdout_count)},
    {"stderr", MEMBER_LOCATIONS, AT(stderr_to), COUNTED_BY(stderr_count)},
    {"inputs", MEMBER_TRANSFERS, AT(inputs), COUNTED_BY(input_count)},
    {"outputs", MEMBER_TRANSFERS, AT(outputs), COUNTED_BY(output_count)},
    {"checkpoints", MEMBER_TRANSFERS, AT(checkpoints), COUNTED_BY(checkpoint_count)},
    {"sync", MEMBER_LOCATION, AT(sync)},
    {"sync_ignore", MEMBER_WORDS, AT(sync_ignore)},
    {"exclude", MEMBER_WORDS, AT(exclude)},
    {"executables", MEMBER_WORDS, AT(executables)},
    {"clean_up", MEMBER_WORDS, AT(clean_up)},
    {},
};

const char *const start_type_names[] = {"strict-barrier", "loose-barrier", "no-barrier", nullptr};

#define MINE(type) MEMBER_AT(type, subjob, member->offset)
#define MY_COUNT MEMBER_AT(size_t, subjob, member->count_offset)
#define THEIRS(type) MEMBER_AT(type, defaults, member->offset)
#define THEIR_COUNT MEMBER_AT(size_t, defaults, member->count_offset)

static void free_member(struct subjob *subjob, const struct member *member)
{
    switch (member->type) {
    case MEMBER_TEXT:
        free(MINE(char *));
        break;
    case MEMBER_WORDS:
        strv_clear(&MINE(struct strv));
        break;
    case MEMBER_LOCATION:
        free(MINE(struct location).path);
        break;
    case MEMBER_LOCATIONS:
        for (size_t i = 0; i < MY_COUNT; i++)
            free(MINE(struct location *)[i].path);
        free(MINE(struct location *));
        break;
    case MEMBER_TRANSFERS:
        for (size_t i = 0; i < MY_COUNT; i++) {
            free(MINE(struct transfer *)[i].far.path);
            free(MINE(struct transfer *)[i].near);
            free(MINE(struct transfer *)[i].match);
        }
        free(MINE(struct transfer *));
        break;
    default:
        break;
    }
}

static void free_members(struct subjob *subjob)
{
    for (const struct member *member = subjob_members; member->name; member++)
        free_member(subjob, member);
}

void subjob_clear(struct subjob *subjob)
{
    for (struct subjob *choice = subjob->alternative, *next; choice; choice = next) {
        next = choice->alternative;
        free_members(choice);
        free(choice);
    }
    free_members(subjob);
    *subjob = (struct subjob){};
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    for (size_t i = 0; i < job->subjob_count; i++)
        subjob_clear(&job->subjobs[i]);
    free(job->subjobs);
    strv_clear(&job->notes);
    free(job->name);
    free(job->long_run.signal);
    free(job);
}

static struct location copy_location(const struct location *location)
{
    return (struct location){location->place, xstrdup(location->path)};
}

static void prepend_words(struct strv *words, const struct strv *first)
{
    struct strv all = {};

    strv_add_all(&all, first->items);
    for (size_t i = 0; i < words->count; i++)
        strv_take(&all, words->items[i]);
    free(words->items);
    *words = all;
}

static void prepend_transfers(struct transfer **transfers, size_t *count,
                              const struct transfer *first, size_t first_count)
{
    struct transfer *all = nullptr;
    size_t total = 0;

    for (size_t i = 0; i < first_count; i++) {
        struct transfer copy = first[i];
        copy.far = copy_location(&copy.far);
        copy.near = xstrdup(copy.near);
        copy.match = xstrdup(copy.match);
        *ARRAY_APPEND(all, total) = copy;
    }
    for (size_t i = 0; i < *count; i++)
        *ARRAY_APPEND(all, total) = (*transfers)[i];
    free(*transfers);
    *transfers = all;
    *count = total;
}

#define UNLESS_SET(type) (MINE(type) = MINE(type) != 0 ? MINE(type) : THEIRS(type))

static void inherit_member(struct subjob *subjob, const struct subjob *defaults,
                           const struct member *member)
{
    switch (member->type) {
    case MEMBER_TEXT:
        if (!MINE(char *))
            MINE(char *) = xstrdup(THEIRS(char *));
        break;
    case MEMBER_NUMBER:
        UNLESS_SET(long);
        break;
    case MEMBER_BYTES:
        UNLESS_SET(uint64_t);
        break;
    case MEMBER_SECONDS:
        UNLESS_SET(double);
        break;
    case MEMBER_FLAG:
        UNLESS_SET(bool);
        break;
    case MEMBER_START:
        UNLESS_SET(enum start_type);
        break;
    case MEMBER_WORDS:
        prepend_words(&MINE(struct strv), &THEIRS(struct strv));
        break;
    case MEMBER_LOCATION:
        if (MINE(struct location).place == PLACE_NONE)
            MINE(struct location) = copy_location(&THEIRS(struct location));
        break;
    case MEMBER_LOCATIONS:
        for (size_t i = 0, wanted = MY_COUNT ? 0 : THEIR_COUNT; i < wanted; i++)
            *ARRAY_APPEND(MINE(struct location *), MY_COUNT) =
                copy_location(&THEIRS(struct location *)[i]);
        break;
    case MEMBER_TRANSFERS:
        prepend_transfers(&MINE(struct transfer *), &MY_COUNT, THEIRS(struct transfer *),
                          THEIR_COUNT);
        break;
    }
}

void subjob_inherit(struct subjob *subjob, const struct subjob *defaults)
{
    for (const struct member *member = subjob_members; member->name; member++)
        inherit_member(subjob, defaults, member);
}

static size_t text_weight(const char *text)
{
    const size_t overhead = 32;

    return text ? strlen(text) + overhead : 0;
}

size_t subjob_weight(const struct subjob *subjob)
{
    size_t weight = sizeof *subjob;

    for (const struct member *member = subjob_members; member->name; member++) {
        if (member->type == MEMBER_TEXT)
            weight += text_weight(MINE(char *));
        if (member->type == MEMBER_LOCATION)
            weight += text_weight(MINE(struct location).path);
        for (size_t i = 0; member->type == MEMBER_WORDS && i < MINE(struct strv).count; i++)
            weight += text_weight(MINE(struct strv).items[i]);
        for (size_t i = 0; member->type == MEMBER_LOCATIONS && i < MY_COUNT; i++)
            weight += text_weight(MINE(struct location *)[i].path);
        for (size_t i = 0; member->type == MEMBER_TRANSFERS && i < MY_COUNT; i++)
            weight += text_weight(MINE(struct transfer *)[i].far.path)
                      + text_weight(MINE(struct transfer *)[i].near)
                      + text_weight(MINE(struct transfer *)[i].match);
    }
    return weight;
}

void subjob_merge_environment(struct subjob *subjob)
{
    json_t *by_name = json_object(), *entry;
    const char *key;

    for (size_t i = 0; i < subjob->environment.count; i++) {
        const char *text = subjob->environment.items[i];
        char *name = xstrndup(text, strcspn(text, "="));
        json_object_set_new_nocheck(by_name, name, json_string_nocheck(text));
        free(name);
    }
    strv_clear(&subjob->environment);
    json_object_foreach (by_name, key, entry)
        strv_add(&subjob->environment, json_string_value(entry));
    json_decref(by_name);
}

int transfer_stream(const struct transfer *transfer)
{
    const char *path = transfer->far.path;

    if (transfer->far.place != PLACE_SUBMIT || transfer->match)
        return 0;
    if (!path)
        return transfer->stream;
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : 0;
}

const char *subjob_binding(const char *name)
{
    static const char *const bindings[] = {"core", "hwthread", "socket", "numa"};

    if (strcasecmp(name, "package") == 0)
        return "socket";
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        if (strcasecmp(name, bindings[i]) == 0)
            return bindings[i];
    return nullptr;
}
