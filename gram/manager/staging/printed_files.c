#include "gram/manager/staging/printed_files.h"

#include "common/io/frame.h"
#include "common/io/time_slice.h"
#include "common/util/memory.h"
#include "gass/output/output_record.h"
#include "gram/spool/results.h"

#include <fcntl.h>
#include <unistd.h>

static const double FULL_SPOOL_SECONDS = 0.01;

struct printed_files {
    struct site_job *job;
    struct spool *output;
    printed_handler *handler;
    void *context;
    const struct staged_file **files;
    size_t count, next;
    int fd; /* of the file at `next`; -1 until it is opened */
    struct task *worker;
};

/* Returns how many bytes it took, of which 0 end the stream; or -1 with `err` set. */
static ssize_t print_some(struct printed_files *printed, const struct staged_file *file,
                          struct error *err)
{
    char text[OUTPUT_FLOOD_SIZE];

    if (printed->fd < 0)
        printed->fd = open(file->held, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t size = printed->fd < 0 ? -1 : read(printed->fd, text, sizeof text);
    if (size < 0)
        return error_set(err, "cannot print %s: %m", file->path);
    struct evbuffer *record = xcheck(evbuffer_new());
    frame_put(record,
              (struct frame){file->job.stream == STDERR_FILENO ? OUTPUT_STDERR : OUTPUT_STDOUT,
                             printed->job->ranking->subjobs[file->job.subjob].first_rank,
                             (uint32_t)size},
              text);
    int result = spool_append(printed->output, record, evbuffer_get_length(record), err);
    evbuffer_free(record);
    return result < 0 ? -1 : size;
}

static void end_file(struct printed_files *printed, const char *why)
{
    const struct staged_file *file = printed->files[printed->next++];

    if (printed->fd >= 0)
        close(printed->fd);
    printed->fd = -1;
    if (!why)
        snapshot_add_tree(results_delivered(), file->held, 0);
    printed->handler(printed->context, file, why);
}

static void work(void *context)
{
    struct printed_files *printed = context;
    const double until = time_slice_begin();
    struct error err;

    while (printed->next < printed->count && time_slice_lasts(until)) {
        if (spool_has_room(printed->output)) {
            ssize_t size = print_some(printed, printed->files[printed->next], &err);
            if (size <= 0)
                end_file(printed, size < 0 ? err.text : nullptr);
        } else if (printed->job->state->fatal && !spool_has_readers(printed->output)) {
            end_file(printed, "the job was stopped before a file was printed whole");
        } else {
            task_after(printed->worker, FULL_SPOOL_SECONDS);
            return;
        }
    }
    if (printed->next < printed->count)
        time_slice_continue(printed->worker);
}

struct printed_files *printed_files_create(struct site_job *job, struct spool *output,
                                           printed_handler *handler, void *context)
{
    struct printed_files *printed = xcalloc(1, sizeof *printed);

    *printed = (struct printed_files){job, output, handler, context, .fd = -1};
    printed->worker = task_create(job->loop, work, printed);
    return printed;
}

void printed_files_add(struct printed_files *printed, const struct staged_file *file)
{
    *ARRAY_APPEND(printed->files, printed->count) = file;
    task_soon(printed->worker);
}

void printed_files_destroy(struct printed_files *printed)
{
    if (printed->fd >= 0)
        close(printed->fd);
    task_destroy(printed->worker);
    free(printed->files);
    free(printed);
}
