#include "protocol/files.h"

#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "rsl/template.h"

#include <string.h>

/* An incomplete checkpoint gets the suffix; or, if a pattern names it, goes into the folder. */
#define ASIDE_SUFFIX ".incomplete"
#define ASIDE_FOLDER "/incomplete-checkpoint"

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
    for (size_t i = 0; i < subjob->checkpoint_count; i++) {
        add(list, FILE_INPUT, subjob->checkpoints[i])->is_checkpoint = true;
        add(list, FILE_OUTPUT, subjob->checkpoints[i])->is_checkpoint = true;
    }
    for (size_t i = 0; i < subjob->stdout_count; i++)
        add(list, FILE_STDOUT, (struct transfer){.far = subjob->stdout_to[i]});
    for (size_t i = 0; i < subjob->stderr_count; i++)
        add(list, FILE_STDERR, (struct transfer){.far = subjob->stderr_to[i]});
    for (size_t i = 0; i < subjob->clean_up.count; i++)
        add(list, FILE_CLEAN_UP, (struct transfer){.near = subjob->clean_up.items[i]});
}

/* Whether `target` is `source`/`below`. At a site, false for the submit host's unknown paths. */
static bool is_same_place(const struct location *source, const char *below,
                          const struct location *target)
{
    if (source->place != target->place || !source->path || !target->path)
        return false;
    char *joined = xasprintf("%s/%s", source->path, below);
    char *one = path_simplify(joined), *other = path_simplify(target->path);
    bool same = strcmp(one, other) == 0;
    free(joined);
    free(one);
    free(other);
    return same;
}

/* `inputs` maps each input's plain path at the site to its position in the list. */
static bool copies_input(const struct list *list, const struct job_file *output,
                         const json_t *inputs)
{
    char *near = path_simplify(output->near);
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
        char *near = path_simplify(file->near);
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
    for (list.subjob = 0; list.subjob < plan->subjob_count; list.subjob++) {
        list.owner = &subjobs[list.subjob];
        if (plan->subjobs[list.subjob].site == site && list.owner->software.place != PLACE_NONE)
            add(&list, FILE_SOFTWARE, (struct transfer){.far = list.owner->software});
    }
    find_copies(&list);
    *count = list.count;
    return list.files;
}

/* A line in gitignore's syntax that matches just this path, which is a template. To free. */
static char *escape_path(const char *template)
{
    char *path = template_unquote(template, strlen(template));
    char *line = xcalloc(strlen(path) + 1, 2), *end = line;

    for (const char *at = path; *at; *end++ = *at++)
        if (strchr("*?[\\ ", *at))
            *end++ = '\\';
    free(path);
    return line;
}

/* A checkpoint travels only as such, and not with a folder that holds it. */
static void exclude_checkpoint(const struct transfer *checkpoint, const char *folder,
                               struct strv *lines)
{
    char *path = path_simplify(checkpoint->near);

    if (path_lies_within(path, folder) && (checkpoint->match || path[strlen(folder)])) {
        char *line = escape_path(path + strlen(folder));
        strv_take(lines,
                  checkpoint->match ? xasprintf("%s/%s", line, checkpoint->match) : xstrdup(line));
        strv_take(lines, xasprintf("%s%s", line, checkpoint->match ? ASIDE_FOLDER : ASIDE_SUFFIX));
        free(line);
    }
    free(path);
}

static void list_exclusions(const struct job_file *file, const char *name, struct strv *lines)
{
    if (file->is_checkpoint) {
        if (file->match)
            strv_add(lines, ASIDE_FOLDER);
        return;
    }
    if (file->is_synced)
        strv_add_all(lines, file->owner->sync_ignore.items);
    strv_add_all(lines, file->owner->exclude.items);
    for (size_t i = 0; i < file->owner->checkpoint_count; i++)
        exclude_checkpoint(&file->owner->checkpoints[i], name, lines);
}

/* Python's cache changes with use, and would be stale at the site anyway. */
json_t *job_software_filter(void)
{
    return json_pack("{s[s]}", "exclude", "__pycache__");
}

json_t *job_file_filter(const struct job_file *file)
{
    struct strv lines = {};

    if (file->role == FILE_SOFTWARE)
        return job_software_filter();
    if (file->role != FILE_INPUT && file->role != FILE_OUTPUT)
        return nullptr;
    char *name = path_simplify(file->near);
    list_exclusions(file, name, &lines);
    if (!lines.count && !file->match && !file->is_synced) {
        free(name);
        return nullptr;
    }
    json_t *filter =
        json_pack("{so* so so* sb}", "match", file->match ? json_bytes(file->match) : nullptr,
                  "exclude", json_strv(&lines), "name", *name ? json_bytes(name + 1) : nullptr,
                  "only_changes", file->is_synced);
    free(name);
    strv_clear(&lines);
    return filter;
}

char *job_file_aside(const struct job_file *checkpoint, const char *path)
{
    char *plain = path_simplify(path);
    char *aside = xasprintf("%s%s", plain, checkpoint->match ? ASIDE_FOLDER : ASIDE_SUFFIX);

    free(plain);
    return aside;
}

/* The name is one that gass/transfer/archive.h never sends. */
char *job_file_backup(const struct job_file *checkpoint, const char *path, const struct plan *plan)
{
    const char *name = checkpoint->match ? checkpoint->match : checkpoint->near;
    char *folder = checkpoint->match ? xstrdup(path) : path_parent(path);
    char *backup = xasprintf("%s/.gridrun-%s.%ju", folder, plan->id,
                             (uintmax_t)digest_mix(DIGEST_MIX_START, name, strlen(name)));

    free(folder);
    return backup;
}

bool job_file_is_incoming(const struct job_file *file)
{
    return file->role <= FILE_INPUT;
}
