#include "launcher/appends.h"

#include "common/file.h"
#include "common/memory.h"
#include "gass/output.h"
#include "launcher/job_record.h"
#include "protocol/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* What the job's record says of a target, written before each append: once the file is `end` long,
 * it holds `given` bytes from this site. So the file's size tells how far a killed append got. */
struct mark {
    uint64_t given, end;
    uint64_t size;  /* of that append */
    char start[24]; /* its first bytes */
};

struct target {
    const char *path;
    int fd;                      /* -1 unless it is a file */
    enum output_record terminal; /* 0 unless it is one of gridrun's own streams */
    uint64_t seen, written; /* of the site's bytes for it; earlier coordinators' count as written */
};

struct appends {
    struct run *run;
    struct target *targets; /* by file */
    size_t count;
    int marks; /* by file; -1 if there is no record, or no file */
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

/* A mark that cannot be written only makes a later coordinator repeat some output. */
static void write_mark(const struct appends *appends, const struct target *target,
                       const char *bytes, size_t coming)
{
    struct stat status;

    if (appends->marks < 0 || fstat(target->fd, &status) < 0)
        return;
    struct mark mark = {target->written + coming,
                        S_ISREG(status.st_mode) ? (uint64_t)status.st_size + coming : 0,
                        coming,
                        {0}};
    memcpy(mark.start, bytes, MIN(coming, sizeof mark.start));
    (void)!pwrite(appends->marks, &mark, sizeof mark,
                  (target - appends->targets) * (off_t)sizeof mark);
}

/* Whether the file's last `size` bytes are the start of the append, and not another writer's. */
static bool ends_with_half(const struct target *target, const struct mark *mark, size_t size)
{
    char found[sizeof mark->start];
    int fd = open(target->path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    size = MIN(size, sizeof found);
    bool is_ours = pread(fd, found, size, (off_t)(mark->end - mark->size)) == (ssize_t)size
                   && memcmp(found, mark->start, size) == 0;
    close(fd);
    return is_ours;
}

static void read_mark(struct appends *appends, struct target *target, unsigned site)
{
    struct mark mark;
    struct stat status;

    if (appends->marks < 0) {
        char *path = xasprintf("%s/appended.%u", appends->run->record->folder, site);
        appends->marks = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        free(path);
    }
    if (pread(appends->marks, &mark, sizeof mark, (target - appends->targets) * (off_t)sizeof mark)
            != sizeof mark
        || fstat(target->fd, &status) < 0)
        return;
    uint64_t missing = mark.end - MIN(mark.end, (uint64_t)status.st_size);
    /* Half an append is taken back, or another site's line could land within its line. */
    if (missing && missing < mark.size
        && (!ends_with_half(target, &mark, mark.size - missing)
            || ftruncate(target->fd, (off_t)(mark.end - mark.size)) == 0))
        missing = mark.size;
    target->written = mark.given - MIN(mark.given, missing);
    write_mark(appends, target, "", 0); /* before another site's output makes the file longer */
}

struct appends *appends_create(struct run *run, unsigned site)
{
    struct appends *appends = xcalloc(1, sizeof *appends);
    struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &appends->count);

    appends->run = run;
    appends->marks = -1;
    appends->targets = xcalloc(appends->count, sizeof *appends->targets);
    for (size_t i = 0; i < appends->count; i++) {
        appends->targets[i].fd = -1;
        if (!run->job->dry_run && files[i].far.place == PLACE_SUBMIT
            && (files[i].role == FILE_STDOUT || files[i].role == FILE_STDERR))
            open_target(run, &appends->targets[i], files[i].far.path);
        if (appends->targets[i].fd >= 0 && run->record)
            read_mark(appends, &appends->targets[i], site);
    }
    free(files);
    return appends;
}

static struct target *find_target(struct appends *appends, struct frame record)
{
    bool is_known = record.type >= OUTPUT_TO_FILE && record.type - OUTPUT_TO_FILE < appends->count;

    return is_known ? &appends->targets[record.type - OUTPUT_TO_FILE] : NULL;
}

void appends_divert(struct appends *appends, struct frame *record, unsigned char *header)
{
    const struct target *target = find_target(appends, *record);

    if (!target || !target->terminal)
        return;
    record->type = target->terminal;
    frame_encode(*record, header);
}

void appends_take(struct appends *appends, struct frame record, const char *body)
{
    struct target *target = find_target(appends, record);

    if (!target || target->fd < 0 || (target->seen += record.size) <= target->written)
        return;
    size_t fresh = target->seen - target->written;
    write_mark(appends, target, body + record.size - fresh, fresh);
    target->written = target->seen;
    if (file_write_all(target->fd, body + record.size - fresh, fresh) < 0) {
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
    if (appends->marks >= 0)
        close(appends->marks);
    free(appends->targets);
    free(appends);
}
