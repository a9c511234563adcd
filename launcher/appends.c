#include "launcher/appends.h"

#include "common/file.h"
#include "common/memory.h"
#include "gass/output.h"
#include "protocol/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct target {
    const char *path;
    int fd;                      /* -1 unless it is a file */
    enum output_record terminal; /* 0 unless it is one of gridrun's own streams */
};

struct appends {
    struct run *run;
    struct target *targets; /* by file */
    size_t count;
};

static void fail(struct run *run, const struct target *target)
{
    run_emit(run, event_failure(REASON_STAGING, EXIT_GRIDRUN,
                                "cannot write the job's output to %s: %m; name another file",
                                target->path));
}

static void open_target(struct run *run, struct target *target, const char *path)
{
    target->path = path;
    target->terminal = strcmp(path, "/dev/stdout") == 0   ? OUTPUT_STDOUT
                       : strcmp(path, "/dev/stderr") == 0 ? OUTPUT_STDERR
                                                          : 0;
    if (target->terminal)
        return;
    target->fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, DEFFILEMODE);
    if (target->fd < 0)
        fail(run, target);
}

struct appends *appends_create(struct run *run, unsigned site)
{
    struct appends *appends = xcalloc(1, sizeof *appends);
    struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &appends->count);

    appends->run = run;
    appends->targets = xcalloc(appends->count, sizeof *appends->targets);
    for (size_t i = 0; i < appends->count; i++) {
        appends->targets[i].fd = -1;
        if (!run->job->dry_run && files[i].far.place == PLACE_SUBMIT
            && (files[i].role == FILE_STDOUT || files[i].role == FILE_STDERR))
            open_target(run, &appends->targets[i], files[i].far.path);
    }
    free(files);
    return appends;
}

void appends_take(struct appends *appends, struct frame *record, unsigned char *bytes)
{
    if (record->type - OUTPUT_TO_FILE >= appends->count)
        return;
    struct target *target = &appends->targets[record->type - OUTPUT_TO_FILE];
    if (target->terminal) {
        record->type = target->terminal;
        frame_encode(*record, bytes);
    } else if (target->fd >= 0
               && file_write_all(target->fd, bytes + FRAME_HEADER_SIZE, record->size) < 0) {
        fail(appends->run, target);
        close(target->fd);
        target->fd = -1;
    }
}

void appends_destroy(struct appends *appends)
{
    for (size_t i = 0; i < appends->count; i++)
        if (appends->targets[i].fd >= 0)
            close(appends->targets[i].fd);
    free(appends->targets);
    free(appends);
}
