#include "launcher/output/appends.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "gass/output/output_record.h"
#include "launcher/output/append_mark.h"
#include "launcher/output/printer.h"
#include "protocol/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The targets of --output and --error come first, and then one for each of the site's files. */
enum { TARGET_OUTPUT, TARGET_ERROR, FIRST_FILE_TARGET };
/* A file that gets nothing has its mark moved on only this often, in bytes of the site's output. */
enum { IDLE_MARK_STEP = 1 << 20 };
static const double AGING_SECONDS = 60;

struct target {
    const char *path;            /* nullptr unless it is a file */
    enum output_record terminal; /* 0 unless it is one of gridrun's own streams */
    int fd;                      /* -1 while it cannot be written */
    struct printer *printer;     /* makes whole lines, for --output and --error; else nullptr */
    struct evbuffer *pending;
    uint64_t next; /* the offset of the first record that it has not had */
    struct append_mark mark;
    double aged_at;
    bool is_missing;
};

struct appends {
    struct run *run;
    unsigned site;
    struct target *targets;
    size_t count;
    struct target *for_stderr; /* the target of --output, if --error names the same file */
    int marks;                 /* the file of marks, one per target; -1 if none is open */
};

bool appends_serve_option(const struct options *options, const char *path)
{
    static const char *const per_process[] = {"/dev/fd/", "/dev/std", "/proc/"};
    struct error ignored;

    for (size_t i = 0; path && i < COUNT_OF(per_process); i++)
        if (text_after(path, per_process[i]))
            return false;
    return path && (options->detach || file_check_replaceable(path, &ignored) == 0);
}

static struct append_place *place_of(struct target *target)
{
    return &target->mark.places[MARK_AFTER_APPEND];
}

static struct short_text key_of(const struct appends *appends, const struct target *target)
{
    struct short_text key;

    snprintf(key.text, sizeof key.text, "file %u.%td", appends->site, target - appends->targets);
    return key;
}

static off_t offset_of_mark(const struct appends *appends, const struct target *target)
{
    return (target - appends->targets) * (off_t)sizeof target->mark;
}

/* A mark that cannot be written only makes a later coordinator repeat some output. */
static void write_mark(const struct appends *appends, const struct target *target)
{
    if (appends->marks >= 0)
        (void)!pwrite(appends->marks, &target->mark, sizeof target->mark,
                      offset_of_mark(appends, target));
}

/* The file's size after `coming` more bytes; 0 for a pipe or a device. */
static uint64_t size_after(const struct target *target, size_t coming)
{
    struct stat status;

    if (fstat(target->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    return (uint64_t)status.st_size + coming;
}

static void discard_pending(struct target *target)
{
    evbuffer_drain(target->pending, evbuffer_get_length(target->pending));
}

static void close_target(struct target *target)
{
    if (target->fd >= 0)
        close(target->fd);
    target->fd = -1;
    printer_destroy(target->printer);
    target->printer = nullptr;
    discard_pending(target);
}

/* Report the file as missing, for the reason in errno. */
static void report(struct appends *appends, struct target *target)
{
    struct error why;

    error_format(&why, "cannot write the job's output to %s: %m", target->path);
    run_report_missing(appends->run, key_of(appends, target).text, why.text);
    target->is_missing = true;
}

static void go_back(struct appends *appends, struct target *target, int first)
{
    append_mark_recover(&target->mark, target->path, first);
    write_mark(appends, target); /* before another site's output makes the file longer */
    target->next = place_of(target)->from;
}

static void fall_behind(struct appends *appends, struct target *target, int first)
{
    report(appends, target);
    close_target(target);
    go_back(appends, target, first);
}

static int open_target(struct appends *appends, struct target *target)
{
    const struct run *run = appends->run;

    target->fd =
        open(target->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
             DEFFILEMODE);
    if (target->fd >= 0 && target - appends->targets < FIRST_FILE_TARGET)
        target->printer =
            printer_create_in_memory(run->options, (long)run->state->rank_limit, target->pending);
    return target->fd;
}

/* Format 1 kept no place for --output and --error, which are therefore written anew. */
static bool read_old_mark(struct appends *appends, struct target *target)
{
    size_t index = (size_t)(target - appends->targets);

    if (index >= FIRST_FILE_TARGET)
        return append_mark_read_old(appends->run->record, appends->site, index - FIRST_FILE_TARGET,
                                    &target->mark);
    if (appends->site == 0)
        (void)!truncate(target->path, 0);
    return false;
}

/* A mark that was never written reads as zeros if a later target's was. It counts as no mark. */
static bool read_mark(struct appends *appends, struct target *target)
{
    static const struct append_mark unwritten;
    const struct run *run = appends->run;

    if (appends->marks < 0 && run->record) {
        char *path = job_record_attempt_folder(run->record, run->plan.attempt);
        replace_text(&path, xasprintf("%s/marks.%u", path, appends->site));
        file_refresh(path);
        appends->marks = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        free(path);
    }
    if (!run->is_resumed)
        return false;
    if (pread(appends->marks, &target->mark, sizeof target->mark, offset_of_mark(appends, target))
            == sizeof target->mark
        && memcmp(&target->mark, &unwritten, sizeof unwritten) != 0)
        return true;
    return run->has_old_record && read_old_mark(appends, target);
}

static void add_target(struct appends *appends, struct target *target, const char *path)
{
    struct run *run = appends->run;

    target->path = path;
    target->pending = xcheck(evbuffer_new());
    target->aged_at = time_monotonic();
    bool has_mark = read_mark(appends, target);
    if (open_target(appends, target) < 0 && run->is_resumed)
        report(appends, target);
    else if (target->fd < 0)
        run_emit(run,
                 event_failure(REASON_STAGING, EXIT_GRIDRUN,
                               "cannot write the job's output to %s: %m; name another file", path));
    if (!has_mark)
        target->mark = append_mark_begin(size_after(target, 0));
    go_back(appends, target, MARK_AFTER_APPEND);
}

static void add_options(struct appends *appends)
{
    const struct options *options = appends->run->options;

    appends->for_stderr = &appends->targets[TARGET_ERROR];
    /* In format 1 the front end wrote these files, and no mark says how far. */
    if (appends->run->has_old_record && !options->detach)
        return;
    if (appends_serve_option(options, options->output_path))
        add_target(appends, &appends->targets[TARGET_OUTPUT], options->output_path);
    if (!appends_serve_option(options, options->error_path))
        return;
    if (appends->targets[TARGET_OUTPUT].path
        && file_is_same(options->output_path, options->error_path))
        appends->for_stderr = &appends->targets[TARGET_OUTPUT];
    else
        add_target(appends, appends->for_stderr, options->error_path);
}

static void add_file(struct appends *appends, struct target *target, const struct job_file *file)
{
    if (file->far.place != PLACE_SUBMIT || (file->role != FILE_STDOUT && file->role != FILE_STDERR))
        return;
    if (strcmp(file->far.path, "/dev/stdout") == 0)
        target->terminal = OUTPUT_STDOUT;
    else if (strcmp(file->far.path, "/dev/stderr") == 0)
        target->terminal = OUTPUT_STDERR;
    else
        add_target(appends, target, file->far.path);
}

struct appends *appends_create(struct run *run, unsigned site)
{
    struct appends *appends = xcalloc(1, sizeof *appends);
    size_t count;
    struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &count);

    *appends =
        (struct appends){.run = run, .site = site, .count = FIRST_FILE_TARGET + count, .marks = -1};
    appends->targets = xcalloc(appends->count, sizeof *appends->targets);
    for (size_t i = 0; i < appends->count; i++)
        appends->targets[i].fd = -1;
    if (!run->job->dry_run)
        add_options(appends);
    for (size_t i = 0; !run->job->dry_run && i < count; i++)
        add_file(appends, &appends->targets[FIRST_FILE_TARGET + i], &files[i]);
    free(files);
    return appends;
}

static struct target *find_target(const struct appends *appends, uint32_t type)
{
    if (type == OUTPUT_STDOUT)
        return &appends->targets[TARGET_OUTPUT];
    if (type == OUTPUT_STDERR)
        return appends->for_stderr;
    if (type >= OUTPUT_TO_FILE && type - OUTPUT_TO_FILE < appends->count - FIRST_FILE_TARGET)
        return &appends->targets[FIRST_FILE_TARGET + type - OUTPUT_TO_FILE];
    return nullptr;
}

void appends_divert(struct appends *appends, struct frame *record, unsigned char *header)
{
    const struct target *target = find_target(appends, record->type);

    if (!target || !target->terminal)
        return;
    record->type = target->terminal;
    frame_encode(*record, header);
}

bool appends_claim(const struct appends *appends, uint32_t type)
{
    const struct target *target = find_target(appends, type);

    return target && target->path;
}

static uint64_t find_first_offset(const struct appends *appends, bool is_open)
{
    uint64_t first = UINT64_MAX;

    for (size_t i = 0; i < appends->count; i++)
        if (appends->targets[i].path && (appends->targets[i].fd >= 0) == is_open)
            first = MIN(first, appends->targets[i].next);
    return first;
}

uint64_t appends_wanted(const struct appends *appends)
{
    return find_first_offset(appends, true);
}

uint64_t appends_overdue(const struct appends *appends)
{
    return find_first_offset(appends, false);
}

void appends_take(struct appends *appends, uint64_t offset, struct frame record, const char *body)
{
    struct target *target = find_target(appends, record.type);

    if (!target || target->fd < 0 || offset < target->next)
        return;
    if (target->printer) {
        printer_set_offset(target->printer, offset);
        printer_take(target->printer, record.type, record.number, body, record.size);
    } else {
        evbuffer_add(target->pending, body, record.size);
    }
    /* The file has this record already. It is read again only to rebuild unfinished lines. */
    if (offset < place_of(target)->done)
        discard_pending(target);
}

static int write_pending(struct target *target)
{
    size_t size = evbuffer_get_length(target->pending);
    int result = file_write_all(target->fd, evbuffer_pullup(target->pending, -1), size);
    int saved_errno = errno;

    discard_pending(target);
    errno = saved_errno;
    return result;
}

static void clear_missing(struct appends *appends, struct target *target)
{
    if (target->is_missing)
        run_clear_missing(appends->run, key_of(appends, target).text);
    target->is_missing = false;
}

static void append(struct appends *appends, struct target *target, struct append_place after)
{
    size_t size = evbuffer_get_length(target->pending);

    if (time_monotonic() > target->aged_at + AGING_SECONDS) {
        append_mark_age(&target->mark);
        target->aged_at = time_monotonic();
    }
    after.file_size = size_after(target, size);
    append_mark_advance(&target->mark, after, (const char *)evbuffer_pullup(target->pending, -1),
                        size);
    write_mark(appends, target);
    if (write_pending(target) < 0)
        fall_behind(appends, target, MARK_BEFORE_APPEND);
    else
        clear_missing(appends, target);
}

static void flush_target(struct appends *appends, struct target *target, uint64_t offset,
                         bool is_last)
{
    struct append_place *place = place_of(target), after = *place;

    target->next = MAX(target->next, offset);
    if (offset < place->done)
        return;
    if (target->printer)
        printer_close_lines(target->printer, is_last);
    size_t repeated = MIN(after.ahead, evbuffer_get_length(target->pending));
    evbuffer_drain(target->pending, repeated);
    after.ahead -= repeated;
    after.done = offset;
    after.from = target->printer ? MIN(offset, printer_first_held(target->printer)) : offset;
    if (evbuffer_get_length(target->pending)) {
        append(appends, target, after);
    } else if (repeated || is_last || offset >= place->done + IDLE_MARK_STEP) {
        *place = after;
        write_mark(appends, target);
    }
}

void appends_flush(struct appends *appends, uint64_t offset)
{
    for (size_t i = 0; i < appends->count; i++)
        if (appends->targets[i].fd >= 0)
            flush_target(appends, &appends->targets[i], offset, false);
}

void appends_finish(struct appends *appends, uint64_t offset)
{
    for (size_t i = 0; i < appends->count; i++) {
        struct target *target = &appends->targets[i];
        if (target->fd >= 0)
            flush_target(appends, target, offset, true);
        if (target->fd < 0)
            continue;
        /* NFS reports a full disk when any descriptor of the file is closed. */
        int twin = dup(target->fd);
        if (twin >= 0 && close(twin) < 0)
            fall_behind(appends, target, MARK_AFTER_APPEND);
        else
            clear_missing(appends, target);
    }
}

void appends_skip(struct appends *appends, uint64_t offset)
{
    for (size_t i = 0; i < appends->count; i++) {
        struct target *target = &appends->targets[i];
        struct append_place *place = place_of(target);
        struct error why;
        if (target->fd < 0 || target->next >= offset)
            continue;
        error_format(&why, "%s lacks output that site %s no longer has", target->path,
                     job_state_site_name(appends->run->state, appends->site));
        run_report_loss(appends->run, key_of(appends, target).text, why.text);
        target->next = offset;
        place->ahead = 0;
    }
}

void appends_retry(struct appends *appends)
{
    for (size_t i = 0; i < appends->count; i++)
        if (appends->targets[i].path && appends->targets[i].fd < 0)
            open_target(appends, &appends->targets[i]);
}

void appends_destroy(struct appends *appends)
{
    for (size_t i = 0; i < appends->count; i++) {
        if (!appends->targets[i].path)
            continue;
        close_target(&appends->targets[i]);
        evbuffer_free(appends->targets[i].pending);
    }
    if (appends->marks >= 0)
        close(appends->marks);
    free(appends->targets);
    free(appends);
}
