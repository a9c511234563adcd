#include "protocol/files.h"

#include "common/memory.h"

struct list {
    struct job_file *files;
    size_t count, subjob;
};

static void add(struct list *list, enum file_role role, struct transfer transfer)
{
    *ARRAY_APPEND(list->files, list->count) =
        (struct job_file){list->subjob, role, transfer.far, transfer.near, transfer.patterned};
}

static void add_if_staged(struct list *list, enum file_role role, struct location location)
{
    if (location.place == PLACE_SUBMIT || location.place == PLACE_URL)
        add(list, role, (struct transfer){.far = location});
}

static void add_subjob(struct list *list, const struct subjob *subjob)
{
    add_if_staged(list, FILE_PROGRAM, subjob->executable);
    add_if_staged(list, FILE_STDIN, subjob->input);
    for (size_t i = 0; i < subjob->input_count; i++)
        add(list, FILE_INPUT, subjob->inputs[i]);
    for (size_t i = 0; i < subjob->output_count; i++)
        add(list, FILE_OUTPUT, subjob->outputs[i]);
    for (size_t i = 0; i < subjob->stdout_count; i++)
        add(list, FILE_STDOUT, (struct transfer){.far = subjob->stdout_to[i]});
    for (size_t i = 0; i < subjob->stderr_count; i++)
        add(list, FILE_STDERR, (struct transfer){.far = subjob->stderr_to[i]});
    for (size_t i = 0; i < subjob->clean_up.count; i++)
        add(list, FILE_CLEAN_UP, (struct transfer){.near = subjob->clean_up.items[i]});
}

struct job_file *job_files_list(const struct plan *plan, const struct subjob *subjobs,
                                unsigned site, size_t *count)
{
    struct list list = {0};

    for (; list.subjob < plan->subjob_count; list.subjob++)
        if (plan->subjobs[list.subjob].site == site)
            add_subjob(&list, &subjobs[list.subjob]);
    *count = list.count;
    return list.files;
}

bool job_file_is_incoming(const struct job_file *file)
{
    return file->role <= FILE_INPUT;
}
