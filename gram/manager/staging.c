#include "gram/manager/staging.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/cache.h"
#include "gass/manifest.h"
#include "gass/transfer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct staged_file {
    struct staging *staging;
    struct manifest_entry entry;
    char *path;
    bool present;
    struct channel *upload;
    struct incoming *incoming;
};

struct staging {
    struct manager *manager;
    char *cache;
    struct staged_file *files;
    size_t count;
};

static void take_from_cache(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct staged_file *file = &staging->files[i];
        file->present =
            file->present
            || cache_link(staging->cache, &file->entry.digest, file->entry.size, file->path);
    }
}

static int add_file(struct staging *staging, json_t *json, struct error *err)
{
    const struct manager *manager = staging->manager;
    struct manifest_entry entry;

    if (manifest_entry_from_json(json, &entry, err) < 0)
        return -1;
    const struct location *program =
        entry.subjob < manager->plan->subjob_count
            ? &manager->start.submission->subjobs[entry.subjob].executable
            : NULL;
    if (!program || program->place != PLACE_SUBMIT || !program->path)
        return error_set(err, "the list of files has one that no sub-job uses");
    /* A folder each, so that a program keeps its own name. */
    char *folder = xasprintf("%s/%zu", manager->run_folder, staging->count);
    *ARRAY_APPEND(staging->files, staging->count) = (struct staged_file){
        .staging = staging, .entry = entry, .path = path_join(folder, basename(program->path))};
    int result = folder_create(folder, S_IRWXU, err);
    free(folder);
    return result;
}

struct staging *staging_create(struct manager *manager)
{
    struct staging *staging = xcalloc(1, sizeof *staging);
    const json_t *files = manager->start.submission->files;
    struct error err;

    staging->manager = manager;
    staging->cache = path_join(manager->start.login->folder, "cache");
    for (size_t i = 0; i < json_array_size(files) && !manager->state->fatal; i++)
        if (add_file(staging, json_array_get(files, i), &err) < 0)
            manager_fail(manager, REASON_STAGING, EXIT_GRIDRUN, "%s", err.text);
    take_from_cache(staging);
    return staging;
}

static bool has_earlier_twin(const struct staging *staging, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (!strcmp(staging->files[i].entry.digest.text, staging->files[index].entry.digest.text))
            return true;
    return false;
}

json_t *staging_list_missing(const struct staging *staging)
{
    json_t *missing = json_array();

    for (size_t i = 0; i < staging->count; i++)
        if (!staging->files[i].present && !has_earlier_twin(staging, i))
            json_array_append_new(missing, json_integer((json_int_t)i));
    return missing;
}

bool staging_is_complete(const struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        if (!staging->files[i].present)
            return false;
    return true;
}

static void end_upload(struct staged_file *file)
{
    incoming_destroy(file->incoming);
    file->incoming = NULL;
    channel_drop(&file->upload);
}

static void refuse_upload(struct staged_file *file, const struct error *err)
{
    manager_fail(file->staging->manager, REASON_STAGING, EXIT_GRIDRUN, "cannot stage %s: %s",
                 basename(file->path), err->text);
    rest_refuse(file->upload, 507, "%s", err->text);
    file->upload = NULL;
    end_upload(file);
}

static void share_with_twins(struct staging *staging, const struct staged_file *file)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct staged_file *twin = &staging->files[i];
        if (twin->present || strcmp(twin->entry.digest.text, file->entry.digest.text) != 0)
            continue;
        twin->present = link(file->path, twin->path) == 0;
        if (!twin->present)
            manager_fail(staging->manager, REASON_STAGING, EXIT_GRIDRUN, "cannot write %s: %m",
                         twin->path);
    }
}

static void continue_upload(void *context)
{
    struct staged_file *file = context;
    struct error err;
    int result = incoming_take(file->incoming, file->upload, &err);

    if (result < 0 && file->upload->failure) {
        end_upload(file); /* the launcher will come back */
    } else if (result < 0) {
        refuse_upload(file, &err);
    } else if (result > 0) {
        file->present = true;
        cache_add(file->staging->cache, &file->entry.digest, file->path);
        share_with_twins(file->staging, file);
        rest_answer(file->upload, 200, json_object());
        file->upload = NULL;
        end_upload(file);
        manager_wake(file->staging->manager);
    }
}

void staging_receive(struct staging *staging, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {continue_upload, NULL, continue_upload};
    struct error err;

    if (index >= staging->count) {
        rest_refuse(stream, 404, "the job has no such file");
        return;
    }
    struct staged_file *file = &staging->files[index];
    end_upload(file);
    file->upload = stream;
    file->incoming =
        incoming_create(file->path, S_IRUSR | S_IXUSR, &file->entry.digest, file->entry.size, &err);
    if (file->incoming)
        channel_watch(stream, &handlers, file);
    else
        refuse_upload(file, &err);
}

void staging_send(struct staging *staging, size_t index, struct channel *stream)
{
    int fd = index < staging->count ? open(staging->files[index].path, O_RDONLY | O_CLOEXEC) : -1;

    if (fd < 0) {
        rest_refuse(stream, 404, "the job has no such file");
        return;
    }
    rest_accept(stream);
    transfer_serve(stream, fd, staging->files[index].entry.size);
}

json_t *staging_describe_program(const struct staging *staging, size_t subjob)
{
    for (size_t i = 0; i < staging->count; i++) {
        if (staging->files[i].entry.subjob != subjob)
            continue;
        json_t *description = manifest_entry_to_json(&staging->files[i].entry);
        json_object_set_new(description, "index", json_integer((json_int_t)i));
        json_object_set_new(description, "path", json_bytes(staging->files[i].path));
        return description;
    }
    return NULL;
}

void staging_destroy(struct staging *staging)
{
    if (!staging)
        return;
    for (size_t i = 0; i < staging->count; i++) {
        end_upload(&staging->files[i]);
        free(staging->files[i].path);
    }
    free(staging->files);
    free(staging->cache);
    free(staging);
}
