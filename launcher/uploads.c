#include "launcher/uploads.h"

#include "common/memory.h"
#include "common/rest.h"
#include "gass/manifest.h"
#include "gass/transfer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct upload {
    struct uploads *uploads;
    const char *path;
    struct manifest_entry entry;
    struct channel *stream; /* NULL unless it is under way */
    int fd;
    uint64_t sent;
};

struct uploads {
    struct plan_name job;
    void (*failed)(void *context, const char *why);
    void *context;
    struct upload *list;
    size_t count;
};

/* Every site usually gets the same program, which is then read once. */
static int describe_file(const char *path, struct manifest_entry *entry, struct error *err)
{
    static struct manifest_entry last;
    static char *last_path;

    if (!last_path || strcmp(path, last_path) != 0) {
        free(last_path);
        last_path = NULL;
        if (digest_file(path, &last.digest, &last.size, err) < 0)
            return -1;
        last_path = xstrdup(path);
    }
    *entry = last;
    return 0;
}

struct uploads *uploads_create(struct run *run, unsigned site,
                               void (*failed)(void *context, const char *why), void *context,
                               struct error *err)
{
    struct uploads *uploads = xcalloc(1, sizeof *uploads);

    *uploads = (struct uploads){
        .job = plan_name_at(&run->plan, site), .failed = failed, .context = context};
    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        const struct location *program = &run->job->subjobs[i].executable;
        if (run->plan.subjobs[i].site != site || program->place != PLACE_SUBMIT)
            continue;
        struct upload *upload = ARRAY_APPEND(uploads->list, uploads->count);
        *upload = (struct upload){.uploads = uploads, .path = program->path, .fd = -1};
        if (describe_file(upload->path, &upload->entry, err) < 0) {
            uploads_destroy(uploads);
            return NULL;
        }
        upload->entry.subjob = i;
    }
    return uploads;
}

json_t *uploads_manifest(const struct uploads *uploads)
{
    json_t *manifest = json_array();

    for (size_t i = 0; i < uploads->count; i++)
        json_array_append_new(manifest, manifest_entry_to_json(&uploads->list[i].entry));
    return manifest;
}

static void end_upload(struct upload *upload)
{
    channel_drop(&upload->stream);
    if (upload->fd >= 0)
        close(upload->fd);
    upload->fd = -1;
}

/* The site reports its own troubles, and a broken connection is made again. */
static void continue_upload(void *context)
{
    struct upload *upload = context;
    struct error err;

    if (rest_take_answer(upload->stream, NULL, &err) != 0) {
        end_upload(upload);
        return;
    }
    if (upload->fd < 0)
        upload->fd = open(upload->path, O_RDONLY | O_CLOEXEC);
    if (upload->fd < 0
        || transfer_send(upload->stream, upload->fd, &upload->sent, upload->entry.size) < 0) {
        error_format(&err, "cannot read %s: %m", upload->path);
        end_upload(upload);
        upload->uploads->failed(upload->uploads->context, err.text);
    } else if (upload->sent == upload->entry.size) {
        channel_end(upload->stream);
    }
}

void uploads_send(struct uploads *uploads, struct http *http, const json_t *missing)
{
    static const struct channel_handlers handlers = {continue_upload, continue_upload,
                                                     continue_upload};

    uploads_stop(uploads);
    for (size_t i = 0; i < json_array_size(missing); i++) {
        size_t index = (size_t)json_integer_value(json_array_get(missing, i));
        if (index >= uploads->count || uploads->list[index].stream)
            continue;
        struct upload *upload = &uploads->list[index];
        upload->sent = 0;
        upload->stream = rest_open(http, "PUT", "/v1/jobs/%s/files/%zu", uploads->job.text, index);
        channel_watch(upload->stream, &handlers, upload);
    }
}

uint64_t uploads_bytes_sent(const struct uploads *uploads, size_t subjob)
{
    uint64_t sent = 0;

    for (size_t i = 0; i < uploads->count; i++)
        if (subjob == UPLOADS_ALL || subjob == uploads->list[i].entry.subjob)
            sent += uploads->list[i].sent;
    return sent;
}

uint64_t uploads_bytes_left(const struct uploads *uploads)
{
    uint64_t left = 0;

    for (size_t i = 0; i < uploads->count; i++)
        if (uploads->list[i].stream)
            left += uploads->list[i].entry.size - uploads->list[i].sent;
    return left;
}

void uploads_stop(struct uploads *uploads)
{
    for (size_t i = 0; i < uploads->count; i++)
        end_upload(&uploads->list[i]);
}

void uploads_destroy(struct uploads *uploads)
{
    if (!uploads)
        return;
    uploads_stop(uploads);
    free(uploads->list);
    free(uploads);
}
