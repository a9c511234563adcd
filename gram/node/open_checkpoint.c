#include "gram/node/open_checkpoint.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/filter.h"

#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

bool open_checkpoint_is_possible(const struct node *node)
{
    for (size_t i = 0; i < node->orders->program_count; i++)
        for (size_t k = 0; k < node->orders->programs[i].file_count; k++)
            if (node->orders->programs[i].files[k].is_checkpoint)
                return true;
    return false;
}

/* A link in /proc has the permissions that its file was opened with. */
static void list_files_being_written(struct strv *paths)
{
    glob_t links = {};
    struct stat status;

    glob("/proc/[1-9]*/fd/*", GLOB_NOSORT, nullptr, &links);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char path[PATH_MAX] = "";
        if (lstat(links.gl_pathv[i], &status) == 0 && (status.st_mode & S_IWUSR)
            && readlink(links.gl_pathv[i], path, sizeof path - 1) > 0 && path[0] == '/')
            strv_add(paths, path);
    }
    globfree(&links);
}

static char *find_among(const struct strv *paths, const struct node_file *checkpoint)
{
    char *top = realpath(checkpoint->path, nullptr), *found = nullptr;
    struct filter *filter = filter_create(checkpoint->filter);

    for (size_t i = 0; top && !found && i < paths->count; i++) {
        if (!path_lies_within(paths->items[i], top))
            continue;
        const char *below = paths->items[i] + strlen(top);
        if (filter_judge(filter, below + strspn(below, "/"), false) == FILTER_IN)
            found = xstrdup(paths->items[i]);
    }
    filter_destroy(filter);
    free(top);
    return found;
}

char *open_checkpoint_find(const struct node *node)
{
    struct strv paths = {};
    char *found = nullptr;

    list_files_being_written(&paths);
    for (size_t i = 0; i < node->orders->program_count; i++) {
        const struct node_program *program = &node->orders->programs[i];
        for (size_t k = 0; !found && k < program->file_count; k++)
            if (program->files[k].is_checkpoint)
                found = find_among(&paths, &program->files[k]);
    }
    strv_clear(&paths);
    return found;
}
