#include "protocol/files.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <string.h>

struct list {
    struct job_file *files;
    size_t count, subjob;
    const struct subjob *owner;
};

static struct job_file *add(struct list *list, enum file_role role, struct transfer transfer)
{
    struct job_file *file = ARRAY_APPEND(list->files, list->count);

    *file = (struct job_file){.subjob = list->subjob,
                              .role = role,
                              .far = transfer.far,
                              .near = transfer.near,
                              .patterned = transfer.patterned,
                              .match = transfer.match,
                              .owner = list->owner};
    return file;
}

static void add_output(struct list *list, const struct transfer *transfer)
{
    struct job_file *file = add(list, FILE_OUTPUT, *transfer);

    if ((file->stream = transfer_stream(transfer)))
        file->far = (struct location){};
}

static void add_synced(struct list *list, enum file_role role)
{
    if (list->owner->sync.place != PLACE_NONE)
        add(list, role, (struct transfer){.far = list->owner->sync, .near = "."})->is_synced = true;
}

static void add_if_staged(struct list *list, enum file_role role, struct location location)
{
    if (location.place == PLACE_SUBMIT || location.place == PLACE_URL)
        add(list, role, (struct transfer){.far = location});
}

static void add_subjob(struct list *list, const struct subjob *subjob)
{
    list->owner = subjob;
    add_if_staged(list, FILE_PROGRAM, subjob->executable);
    add_if_staged(list, FILE_STDIN, subjob->input);
    add_synced(list, FILE_INPUT);
    for (size_t i = 0; i < subjob->input_count; i++)
        add(list, FILE_INPUT, subjob->inputs[i]);
    add_synced(list, FILE_OUTPUT);
    for (size_t i = 0; i < subjob->output_count; i++)
        add_output(list, &subjob->outputs[i]);
    for (size_t i = 0; i < subjob->stdout_count; i++)
        add(list, FILE_STDOUT, (struct transfer){.far = subjob->stdout_to[i]});
    for (size_t i = 0; i < subjob->stderr_count; i++)
        add(list, FILE_STDERR, (struct transfer){.far = subjob->stderr_to[i]});
    for (size_t i = 0; i < subjob->clean_up.count; i++)
        add(list, FILE_CLEAN_UP, (struct transfer){.near = subjob->clean_up.items[i]});
}

/* Join the paths as "/a/b", dropping parts that are empty or ".". To free. */
static char *plain_path(const char *path, const char *rest)
{
    char *joined = xasprintf("%s/%s", path, rest), *plain = xcalloc(strlen(joined) + 2, 1);
    char *cursor = joined, *end = plain;

    for (const char *part; (part = strsep(&cursor, "/"));)
        if (*part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    free(joined);
    return plain;
}

/* Whether `target` is `source`/`below`. At a site, false for the submit host's unknown paths. */
static bool is_same_place(const struct location *source, const char *below,
                          const struct location *target)
{
    if (source->place != target->place || !source->path || !target->path)
        return false;
    char *one = plain_path(source->path, below), *other = plain_path(target->path, "");
    bool same = strcmp(one, other) == 0;
    free(one);
    free(other);
    return same;
}

/* `inputs` maps each input's plain path at the site to its position in the list. */
static bool copies_input(const struct list *list, const struct job_file *output,
                         const json_t *inputs)
{
    char *near = plain_path(output->near, "");
    const char *end = strchr(near, '\0');
    const json_t *position;

    while (!(position = json_object_getn(inputs, near, (size_t)(end - near))) && end > near)
        end = memrchr(near, '/', (size_t)(end - near));
    const struct job_file *input = position ? &list->files[json_integer_value(position)] : nullptr;
    /* A pattern's folder is not itself an input. */
    bool copies =
        input && !(input->match && !*end) && !is_same_place(&input->far, end, &output->far);
    free(near);
    return copies;
}

static void find_copies(const struct list *list)
{
    json_t *inputs = json_object();

    for (size_t i = 0; i < list->count; i++) {
        const struct job_file *file = &list->files[i];
        if (file->role != FILE_INPUT)
            continue;
        char *near = plain_path(file->near, "");
        if (!file->match || !json_object_get(inputs, near))
            json_object_set_new_nocheck(inputs, near, json_integer((json_int_t)i));
        free(near);
    }
    for (size_t i = 0; i < list->count; i++)
        if (list->files[i].role == FILE_OUTPUT && !list->files[i].match
            && !list->files[i].is_synced)
            list->files[i].copies_input = copies_input(list, &list->files[i], inputs);
    json_decref(inputs);
}

struct job_file *job_files_list(const struct plan *plan, const struct subjob *subjobs,
                                unsigned site, size_t *count)
{
    struct list list = {};

    for (; list.subjob < plan->subjob_count; list.subjob++)
        if (plan->subjobs[list.subjob].site == site)
            add_subjob(&list, &subjobs[list.subjob]);
    find_copies(&list);
    *count = list.count;
    return list.files;
}

json_t *job_file_filter(const struct job_file *file)
{
    struct strv lines = {};

    if (file->role != FILE_INPUT && file->role != FILE_OUTPUT)
        return nullptr;
    if (file->is_synced)
        strv_add_all(&lines, file->owner->sync_ignore.items);
    strv_add_all(&lines, file->owner->exclude.items);
    if (!lines.count && !file->match && !file->is_synced)
        return nullptr;
    char *name = plain_path(file->near, "");
    json_t *filter =
        json_pack("{so* so so* sb}", "match", file->match ? json_bytes(file->match) : nullptr,
                  "exclude", json_strv(&lines), "name", *name ? json_bytes(name + 1) : nullptr,
                  "only_changes", file->is_synced);
    free(name);
    strv_clear(&lines);
    return filter;
}

bool job_file_is_incoming(const struct job_file *file)
{
    return file->role <= FILE_INPUT;
}
