#include "gram/manager/staging/redirects.h"

#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/output/output_record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

/* An unfinished line is held back until it passes the first size, or all such lines together pass
 * the second. */
enum { LINE_MAX_HELD = 2 << 20, ALL_MAX_HELD = 24 << 20 };

/* One rank's stdout or stderr. */
struct redirected_stream {
    uint64_t key;
    uint32_t rank;
    size_t first, count; /* its targets among the job's files */
    struct evbuffer *held;
    UT_hash_handle hh;
};

struct redirects {
    struct staged_files *staging;
    int *fds; /* by file; nullptr if the job has no such files */
    struct redirected_stream *streams;
    size_t held;
    struct evbuffer *kept;
};

static bool is_stream(const struct staged_file *file)
{
    return file->held && (file->job.role == FILE_STDOUT || file->job.role == FILE_STDERR);
}

static int open_target(const struct staged_file *file)
{
    struct error err;

    if (file->job.far.place == PLACE_URL) {
        char *folder = path_parent(file->held);
        folder_create(folder, S_IRWXU, &err);
        free(folder);
    }
    int fd = open(file->held, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                  DEFFILEMODE);
    if (fd < 0) {
        error_format(&err, "cannot write the job's output to %s: %m; name another file",
                     file->held);
        staged_files_refuse(file, err.text);
    }
    return fd;
}

struct redirects *redirects_create(struct staged_files *staging)
{
    struct redirects *redirects = xcalloc(1, sizeof *redirects);

    redirects->staging = staging;
    redirects->kept = xcheck(evbuffer_new());
    for (size_t i = 0; i < staging->count; i++) {
        if (!is_stream(&staging->files[i]))
            continue;
        if (!redirects->fds)
            redirects->fds =
                memset(xcalloc(staging->count, sizeof(int)), -1, staging->count * sizeof(int));
        if (staging->files[i].job.far.place != PLACE_SUBMIT)
            redirects->fds[i] = open_target(&staging->files[i]);
    }
    return redirects;
}

static void find_targets(const struct staged_files *staging, enum file_role role,
                         struct redirected_stream *stream)
{
    const struct site_job *job = staging->job;

    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        const struct ranked_subjob *ranked = &job->ranking->subjobs[file->job.subjob];
        if (file->job.role != role || !ranked->included
            || stream->rank - ranked->first_rank >= job->plan->subjobs[file->job.subjob].count)
            continue;
        if (stream->count++ == 0)
            stream->first = i;
    }
}

static struct redirected_stream *find_stream(struct redirects *redirects, struct frame record)
{
    uint64_t key = (uint64_t)record.number << 1 | (record.type == OUTPUT_STDERR);
    struct redirected_stream *stream;

    HASH_FIND(hh, redirects->streams, &key, sizeof key, stream);
    if (stream)
        return stream;
    stream = xcalloc(1, sizeof *stream);
    *stream = (struct redirected_stream){
        .key = key, .rank = record.number, .held = xcheck(evbuffer_new())};
    find_targets(redirects->staging, record.type == OUTPUT_STDERR ? FILE_STDERR : FILE_STDOUT,
                 stream);
    HASH_ADD(hh, redirects->streams, key, sizeof key, stream);
    return stream;
}

static void write_out(struct redirects *redirects, struct redirected_stream *stream, size_t size)
{
    const struct staged_files *staging = redirects->staging;
    const void *text = size ? evbuffer_pullup(stream->held, (ssize_t)size) : nullptr;

    for (size_t i = stream->first; size && i < stream->first + stream->count; i++) {
        if (staging->files[i].job.far.place == PLACE_SUBMIT)
            frame_put(redirects->kept,
                      (struct frame){OUTPUT_TO_FILE + (uint32_t)i, stream->rank, (uint32_t)size},
                      text);
        else if (file_write_all(redirects->fds[i], text, size) < 0)
            site_job_fail(staging->job, REASON_STAGING, EXIT_GRIDRUN,
                          "cannot write the job's output to %s: %m", staging->files[i].held);
    }
    evbuffer_drain(stream->held, size);
    redirects->held -= size;
}

static void take_record(struct redirects *redirects, struct redirected_stream *stream,
                        struct evbuffer *records, size_t size)
{
    const char *text = size ? (const char *)evbuffer_pullup(records, (ssize_t)size) : "";
    const char *newline = memrchr(text, '\n', size);
    size_t unfinished = newline ? size - (size_t)(newline + 1 - text) : 0;

    evbuffer_remove_buffer(records, stream->held, size);
    redirects->held += size;
    size_t length = evbuffer_get_length(stream->held);
    if (newline || !size || length > LINE_MAX_HELD || redirects->held > ALL_MAX_HELD)
        write_out(redirects, stream, length - unfinished);
}

void redirects_divert(struct redirects *redirects, struct evbuffer *records)
{
    char header[FRAME_HEADER_SIZE];

    if (!redirects->fds || !redirects->staging->job->ranking)
        return;
    while (evbuffer_copyout(records, header, sizeof header) == sizeof header) {
        struct frame record = frame_decode(header);
        struct redirected_stream *stream =
            record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR
                ? find_stream(redirects, record)
                : nullptr;
        if (stream && stream->count) {
            evbuffer_drain(records, sizeof header);
            take_record(redirects, stream, records, record.size);
        } else {
            evbuffer_remove_buffer(records, redirects->kept, sizeof header + record.size);
        }
    }
    evbuffer_add_buffer(records, redirects->kept);
}

void redirects_flush(struct redirects *redirects, struct spool *output)
{
    struct site_job *job = redirects->staging->job;
    struct error err;

    for (struct redirected_stream *stream = redirects->streams; stream; stream = stream->hh.next)
        write_out(redirects, stream, evbuffer_get_length(stream->held));
    size_t size = evbuffer_get_length(redirects->kept);
    if (size && spool_append(output, redirects->kept, size, &err) < 0)
        site_job_fail(job, REASON_SITE, EXIT_GRIDRUN, "%s", err.text);
}

void redirects_destroy(struct redirects *redirects)
{
    struct redirected_stream *stream = redirects->streams;

    HASH_CLEAR(hh, redirects->streams);
    for (struct redirected_stream *following; stream; stream = following) {
        following = stream->hh.next;
        evbuffer_free(stream->held);
        free(stream);
    }
    for (size_t i = 0; redirects->fds && i < redirects->staging->count; i++)
        if (redirects->fds[i] >= 0)
            close(redirects->fds[i]);
    evbuffer_free(redirects->kept);
    free(redirects->fds);
    free(redirects);
}
