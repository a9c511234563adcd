#include "gram/manager/staging/staged_paths.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/install/software.h"
#include "gass/transfer/archive.h"
#include "gram/backend/backend.h"
#include "gram/spool/site_record.h"
#include "rsl/location.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static size_t index_of(const struct staged_file *file)
{
    return (size_t)(file - file->staging->files);
}

/* A path for the file in the job's folder, which outlasts the job, unlike the run folder. */
static char *in_job_folder(const struct staged_file *file)
{
    return xasprintf("%s/" RECORD_FILES_FOLDER "/%zu", file->staging->job->start.folder,
                     index_of(file));
}

static bool has_own_nodes(const struct staged_files *staging)
{
    return !backend_is_local(staging->job->start.service->backend);
}

/* With a `directory`, the template is a path from there. To free. */
static char *expand(const struct staged_file *file, const char *template, const char *directory,
                    struct error *err)
{
    char *text = site_subjobs_expand(file->staging->subjobs, file->job.subjob, template, err);

    if (!text || !directory)
        return text;
    char *path = path_join(directory, text);
    free(text);
    return path;
}

/* Each file gets a folder of its own, so that a program can keep its name. */
static char *in_run_folder(const struct staged_file *file)
{
    const char *source = file->far ? file->far : file->job.far.path;
    char *given = xstrndup(source ? source : "", file->far ? strcspn(source, "?#") : SIZE_MAX);
    const char *name = basename(given);
    char *path = xasprintf("%s/%zu/%s", file->staging->job->run_folder, index_of(file),
                           name[strspn(name, ".")] ? name : "file");

    free(given);
    return path;
}

/* Streams that go to one URL are gathered in one file. */
static char *place_for_stream(const struct staged_file *file)
{
    const struct staged_file *first = file->staging->files;

    if (file->job.far.place != PLACE_URL)
        return xstrdup(file->far ? file->far : "");
    while (first < file
           && (first->path || !first->held || !first->far || strcmp(first->far, file->far) != 0))
        first++;
    return in_job_folder(first);
}

static bool holds(const char *folder, const char *path)
{
    char *outer = realpath(folder, nullptr), *inner = realpath(path, nullptr);
    bool found = outer && inner && path_lies_within(inner, outer);

    free(outer);
    free(inner);
    return found;
}

static int place_in_directory(struct staged_file *file, const char *directory, struct error *err)
{
    if (!is_folder(directory))
        file_refresh(directory);
    bool head_has_it = is_folder(directory);

    if (!head_has_it && !has_own_nodes(file->staging))
        return 0; /* the node will say so */
    if (!(file->path = expand(file, file->job.near, directory, err)))
        return -1;
    if (file->job.role == FILE_CLEAN_UP
        && (holds(file->path, directory) || (getenv("HOME") && holds(file->path, getenv("HOME")))))
        return error_set(err,
                         "file_clean_up would remove %s, which is or holds the working or the home "
                         "directory; name the files to remove",
                         file->path);
    file->held = head_has_it ? xstrdup(file->path) : in_job_folder(file);
    return 0;
}

/* A tree that the site lacks arrives beside its place, and staged_files_settle() moves it. */
static int place_software(struct staged_file *file, struct error *err)
{
    const struct site_job *job = file->staging->job;
    char *store = site_subjobs_software_store(file->staging->subjobs);
    bool is_there = file->far;

    file->path = is_there ? xstrdup(file->far)
                          : software_find(store, file->job.owner->software_key, &is_there, err);
    free(store);
    if (!file->path)
        return -1;
    if (is_there && !is_folder(file->path)) {
        error_format(err, "there is no folder %s; check the path of --software", file->path);
        replace_text(&file->path, nullptr);
        return -1;
    }
    file->held = is_there ? xstrdup(file->path)
                          : xasprintf("%s.%s-%zu", file->path, job->name.text, index_of(file));
    return 0;
}

static int place(struct staged_file *file, const char *directory, struct error *err)
{
    const struct location *far = &file->job.far;

    if ((far->place == PLACE_SITE || far->place == PLACE_URL)
        && !(file->far =
                 expand(file, far->path, far->place == PLACE_SITE ? directory : nullptr, err)))
        return -1;
    if (file->job.role == FILE_SOFTWARE)
        return place_software(file, err);
    if (file->job.near)
        return place_in_directory(file, directory, err);
    if (job_file_is_incoming(&file->job)) {
        file->path = in_run_folder(file);
        file->held = xstrdup(file->path);
    } else {
        file->held = place_for_stream(file);
    }
    return 0;
}

int staged_paths_choose(struct staged_file *file, struct error *err)
{
    const struct site_job *job = file->staging->job;
    const struct node_program *program = site_subjobs_get(file->staging->subjobs, file->job.subjob);
    bool takes_part =
        program && (!job->start.submission->dry_run || file->job.role <= FILE_SOFTWARE);

    return takes_part ? place(file, program->directory, err) : 0;
}

/* Whoever may read the file may now run it. */
static void allow_running(const struct staged_file *input, const char *path)
{
    const char *below = location_below(path, input->path);
    char *held = below && *below ? path_join(input->held, below) : xstrdup(input->held);
    struct stat status;

    if (below && stat(held, &status) == 0 && !(status.st_mode & S_IXUSR))
        chmod(held,
              (status.st_mode & ALLPERMS) | (status.st_mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2);
    free(held);
}

/* `inputs` are those of one sub-job. */
static void make_executable(const struct staged_file *inputs, size_t count)
{
    const struct node_program *program =
        site_subjobs_get(inputs->staging->subjobs, inputs->job.subjob);
    const struct strv *names = &inputs->job.owner->executables;
    struct error ignored;

    for (size_t i = 0; i < names->count; i++) {
        char *path = expand(inputs, names->items[i], program->directory, &ignored);
        for (size_t k = 0; path && k < count; k++)
            allow_running(&inputs[k], path);
        free(path);
    }
    /* The program need not be listed, unless it may be the user's own file, left in place. */
    char *path = program->executable ? path_join(program->directory, program->executable) : nullptr;
    for (size_t k = 0; path && k < count; k++)
        if (inputs[k].job.far.place == PLACE_URL
            || site_subjobs_owns(inputs->staging->subjobs, inputs[k].path))
            allow_running(&inputs[k], path);
    free(path);
}

void staged_paths_make_executable(const struct staged_files *staging)
{
    for (size_t first = 0, end = 0; first < staging->count; first = MAX(end, first + 1)) {
        const struct staged_file *files = staging->files;
        for (end = first; end < staging->count && files[end].job.role == FILE_INPUT
                          && files[end].held && files[end].job.subjob == files[first].job.subjob;)
            end++;
        if (end > first)
            make_executable(&files[first], end - first);
    }
}

/* Make a marker in the nearest existing folder on the file's path. Returns the marker's path, or
 * nullptr if it cannot be made. */
static char *make_marker(const struct staged_file *file)
{
    char *folder = xstrdup(file->path);

    while (!is_folder(folder) && folder[1]) {
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    char *marker =
        xasprintf("%s/" ARCHIVE_PRIVATE_PREFIX "%s", folder, file->staging->job->name.text);
    int fd = open(marker, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    free(folder);
    if (fd < 0) {
        free(marker);
        return nullptr;
    }
    close(fd);
    return marker;
}

void staged_paths_mark(struct staged_files *staging)
{
    for (size_t i = 0; has_own_nodes(staging) && i < staging->count; i++) {
        struct staged_file *file = &staging->files[i];
        if (!file->job.near || !file->held || strcmp(file->held, file->path) != 0)
            continue;
        file->marker = make_marker(file);
        if (!file->marker && file->job.role == FILE_OUTPUT) {
            free(file->held);
            file->held = in_job_folder(file);
        }
    }
}

void staged_paths_unmark(struct staged_files *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        if (staging->files[i].marker)
            unlink(staging->files[i].marker);
        free(staging->files[i].marker);
        staging->files[i].marker = nullptr;
    }
}
