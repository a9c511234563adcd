/* gridattach: a job's output from its start, then live, and then its result. */
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/output/appends.h"
#include "launcher/output/output_copy.h"
#include "launcher/output/printer.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/site_reading.h"
#include "launcher/tools/tail.h"
#include "launcher/tools/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "usage: gridattach [-l] [--tail N] JOB\n"
    "Print a job's output from its start, follow it, and exit as the job does.\n"
    "Interrupting gridattach leaves the job running.\n"
    "\n"
    "  --tail N            start at the last N lines\n"
    "  -l, --prepend-rank  label each line with its rank\n"
    "  --help              print this and exit\n"
    "  --version           print the version and exit\n";

/* The file of a detached job's --output or --error, which its record has no copy of. */
struct named_file {
    char *path; /* nullptr if there is none */
    off_t printed;
    bool is_read;
};

struct attachment {
    struct watch watch;
    struct plan plan; /* its attempt is the one whose output is being printed */
    struct printer *printer;
    struct named_file output, error;
    struct output_cursor *copies; /* by site; nullptr unless the job is detached */
    unsigned site_at_hand;        /* whose copy is being read */
    long tail_lines;              /* -1 to print all */
    /* Takes the output until we have caught up. Its sources are the sites, and then the files. */
    struct tail *tail;
};

enum { NAMED_FILES = 2, TAIL_LINES_MAX = 10000000 };

static void say(struct attachment *attachment, const char *format, ...) PRINTF_LIKE(2);

static void say(struct attachment *attachment, const char *format, ...)
{
    struct error line;

    error_format_rest(&line, format);
    printer_say(attachment->printer, line.text);
}

static void print_text(void *context, size_t source, enum output_record kind, uint32_t rank,
                       const char *text, size_t size)
{
    struct attachment *attachment = context;

    if (attachment->tail)
        tail_add(attachment->tail, source, kind, rank, text, size);
    else if (source < attachment->plan.site_count)
        printer_take(attachment->printer, kind, rank, text, size);
    else
        printer_copy(attachment->printer, kind, text, size);
}

static void print_tail(void *context)
{
    struct attachment *attachment = context;
    struct tail *tail = attachment->tail;

    attachment->tail = nullptr;
    if (!tail)
        return;
    tail_finish(tail, print_text, attachment);
    printer_flush(attachment->printer);
}

static void print_record(void *context, unsigned site, struct frame record, const char *body)
{
    struct attachment *attachment = context;

    if ((record.type == OUTPUT_STDOUT && !attachment->output.path)
        || (record.type == OUTPUT_STDERR && !attachment->error.path))
        print_text(attachment, site, record.type, record.number, body, record.size);
}

static void print_copied_record(void *context, uint64_t, struct frame record, const char *body)
{
    print_record(context, ((struct attachment *)context)->site_at_hand, record, body);
}

static bool flush(void *context)
{
    struct attachment *attachment = context;

    printer_flush(attachment->printer);
    return !printer_errno(attachment->printer);
}

static void say_dropped(void *context, unsigned site, uint64_t size)
{
    struct attachment *attachment = context;

    if (attachment->tail)
        return;
    printer_finish(attachment->printer);
    say(attachment, "site %s: %s of output were dropped here; --output FILE keeps all of a job's",
        attachment->plan.sites[site].contact, size_format(size).text);
}

static const struct site_reading_handlers on_reading = {print_record, flush, say_dropped, nullptr};
static const struct site_reading_handlers on_tailing = {print_record, flush, say_dropped,
                                                        print_tail};

/* Read from the site what the record's copy has dropped, since the site keeps more. */
static void fill_gap(struct attachment *attachment, struct site_range gap)
{
    struct error err;

    if (!attachment->plan.throwaway
        && site_reading_run(&attachment->plan, &gap, 1, &on_reading, attachment, &err) < 0)
        say(attachment, "cannot read what the job's record has dropped: %s", err.text);
    if (gap.from < gap.to && !printer_errno(attachment->printer))
        say_dropped(attachment, gap.site, gap.to - gap.from);
}

static bool print_copy(struct attachment *attachment, struct output_cursor *copy)
{
    uint64_t reached = copy->offset;

    attachment->site_at_hand = copy->site;
    enum output_step step = output_copy_read(copy, print_copied_record, attachment);
    if (step == OUTPUT_DROPPED && !attachment->tail)
        fill_gap(attachment, (struct site_range){copy->site, reached, copy->offset, false});
    return step != OUTPUT_AT_END;
}

/* It is opened each time, so that NFS shows what another host has added. */
static bool print_file(struct attachment *attachment, struct named_file *file,
                       enum output_record kind)
{
    static char block[1 << 20];
    struct stat status;
    int fd = file->is_read && file_stat_fresh(file->path, &status) == 0
                 ? open(file->path, O_RDONLY | O_CLOEXEC)
                 : -1;

    if (fd < 0)
        return false;
    if (attachment->tail)
        file->printed = MAX(file->printed, status.st_size - TAIL_BYTES_MAX);
    ssize_t got = pread(fd, block, sizeof block, file->printed);
    close(fd);
    if (got <= 0)
        return false;
    size_t source = attachment->plan.site_count + (kind == OUTPUT_STDOUT ? 0 : 1);
    print_text(attachment, source, kind, 0, block, (size_t)got);
    file->printed += got;
    return true;
}

static bool print_what_is_here(struct attachment *attachment)
{
    bool printed = print_file(attachment, &attachment->output, OUTPUT_STDOUT);

    printed |= print_file(attachment, &attachment->error, OUTPUT_STDERR);
    for (size_t i = 0; attachment->copies && i < attachment->plan.site_count; i++)
        printed |= print_copy(attachment, &attachment->copies[i]);
    return printed;
}

static bool is_superseded(const struct attachment *attachment)
{
    return attachment->plan.attempt < watch_attempt(&attachment->watch);
}

/* Returns 1 once the attempt has ended. */
static int follow_job(struct attachment *attachment, struct error *err)
{
    for (;;) {
        /* The copies are whole before the status says that the job has ended. */
        int ended = watch_poll(&attachment->watch, err);
        bool printed = print_what_is_here(attachment);
        if (!flush(attachment))
            return 0;
        if (printed) {
            backoff_reset(&attachment->watch.backoff);
            continue;
        }
        if (ended || is_superseded(attachment))
            return is_superseded(attachment) ? 1 : ended;
        if (!job_record_is_catching_up(attachment->watch.record))
            print_tail(attachment);
        printer_show_prompt(attachment->printer);
        watch_pause(&attachment->watch);
    }
}

/* Read the output from the sites, starting where the record's copies end, if there are any. */
static int read_from_sites(struct attachment *attachment, struct error *err)
{
    size_t count = attachment->plan.site_count;
    struct site_range *ranges = xcalloc(count, sizeof *ranges);
    bool has_started =
        !attachment->plan.retries && json_get_string(attachment->watch.status, "started");
    bool ends_tail = attachment->tail && !is_superseded(attachment);

    for (unsigned i = 0; i < count; i++)
        ranges[i] = (struct site_range){i, attachment->copies ? attachment->copies[i].offset : 0,
                                        UINT64_MAX, !has_started};
    int result = site_reading_run(&attachment->plan, ranges, count,
                                  ends_tail ? &on_tailing : &on_reading, attachment, err);
    free(ranges);
    return result < 0 ? error_prefix(err, "cannot read the job's output") : 0;
}

/* The sites know nothing of a retry until it has been submitted. Returns as watch_poll(). */
static int await_start(struct attachment *attachment, struct error *err)
{
    for (;; watch_pause(&attachment->watch)) {
        int result = watch_poll(&attachment->watch, err);
        const char *state = json_get_string(attachment->watch.status, "state");
        if (result || !attachment->plan.attempt || attachment->copies || is_superseded(attachment)
            || !state || strcmp(state, "pending") != 0)
            return result;
        print_tail(attachment);
    }
}

static int print_attempt(struct attachment *attachment, struct error *err)
{
    for (unsigned i = 0; attachment->copies && i < attachment->plan.site_count; i++)
        attachment->copies[i] = (struct output_cursor){
            .record = attachment->watch.record, .attempt = attachment->plan.attempt, .site = i};
    int result = await_start(attachment, err);
    /* A site that cannot be read may be the very reason for a retry. */
    if (result >= 0 && !attachment->copies && read_from_sites(attachment, err) < 0) {
        if (attachment->plan.attempt == attachment->plan.retries)
            return -1;
        say(attachment, "%s", err->text);
    }
    return result >= 0 || attachment->copies ? follow_job(attachment, err) : result;
}

static int attach(struct attachment *attachment, struct error *err)
{
    int result;

    attachment->watch.completes = true;
    if (attachment->tail_lines >= 0)
        attachment->tail =
            tail_create(attachment->plan.site_count + NAMED_FILES, (size_t)attachment->tail_lines);
    attachment->plan.attempt = 0;
    while ((result = print_attempt(attachment, err)) > 0 && is_superseded(attachment))
        attachment->plan.attempt++;
    if (result > 0 && attachment->copies && json_get_flag(attachment->watch.status, "incomplete"))
        result = read_from_sites(attachment, err);
    print_tail(attachment);
    printer_finish(attachment->printer);
    if (attachment->copies && attachment->tail_lines < 0 && !printer_errno(attachment->printer)
        && job_record_status_is_final(attachment->watch.status))
        job_record_note_read(attachment->watch.record);
    return result;
}

static void find_file(struct attachment *attachment, struct named_file *file, const json_t *saved,
                      const char *key)
{
    struct stat status;

    file->path = json_get_bytes(saved, key);
    if (!appends_serve_option(&(struct options){.detach = true}, file->path)) {
        replace_text(&file->path, nullptr);
        return;
    }
    file_refresh(file->path);
    file->is_read = stat(file->path, &status) == 0 && S_ISREG(status.st_mode);
    if (!file->is_read)
        say(attachment, "the job's --%s went to %s, which cannot be read", key, file->path);
}

static void find_copies(struct attachment *attachment, const json_t *saved)
{
    attachment->copies = xcalloc(attachment->plan.site_count, sizeof *attachment->copies);
    /* In format 1, the copy also holds what went to --output and --error. */
    if (json_get_integer(saved, "version") < JOB_RECORD_VERSION)
        return;
    find_file(attachment, &attachment->output, saved, "output");
    find_file(attachment, &attachment->error, saved, "error");
    if (attachment->output.is_read && attachment->error.is_read)
        attachment->error.is_read = !file_is_same(attachment->output.path, attachment->error.path);
}

static int prepare(struct attachment *attachment, struct options *options, struct error *err)
{
    json_t *saved = job_record_read(attachment->watch.record, JOB_RECORD_JOB, err);
    int result =
        saved ? plan_from_json(json_object_get(saved, "plan"), &attachment->plan, err) : -1;
    long ranks = 0;

    options->label_output |= json_get_flag(saved, "label_output");
    for (size_t i = 0; i < attachment->plan.subjob_count; i++)
        ranks += attachment->plan.subjobs[i].count;
    if (result == 0 && !(attachment->printer = printer_create(options, ranks, err)))
        result = -1;
    if (result == 0 && json_get_flag(saved, "detach"))
        find_copies(attachment, saved);
    json_decref(saved);
    return result;
}

static int open_and_attach(struct attachment *attachment, struct options *options,
                           struct error *err)
{
    if (prepare(attachment, options, err) < 0)
        return -1;
    int result = attach(attachment, err);
    errno = printer_errno(attachment->printer);
    if (errno == EPIPE)
        exit(EXIT_BY_SIGNAL + SIGPIPE);
    return errno ? error_set(err, "cannot write the job's output: %m") : result;
}

int main(int, char **argv)
{
    static const struct option_spec known[] = {
        {.name = "prepend-rank", .alias = "l"}, {.name = "tail", .value = "N"}, {}};
    const struct invocation *call = tool_begin(argv, known, usage);
    struct options options = {.quiet = true, .label_output = option_value(call, "prepend-rank")};
    struct attachment attachment = {.tail_lines = -1};
    struct error err;

    if (call->operand_count != 1)
        tool_refuse("name one job");
    if (option_number(call, "tail", 0, TAIL_LINES_MAX, &attachment.tail_lines, &err) < 0)
        tool_refuse("%s", err.text);
    int status = watch_open(&attachment.watch, call->operands[0], &err) < 0
                         || open_and_attach(&attachment, &options, &err) < 0
                     ? tool_fail(&err)
                     : watch_conclude(&attachment.watch);
    printer_destroy(attachment.printer);
    free(attachment.copies);
    free(attachment.output.path);
    free(attachment.error.path);
    plan_clear(&attachment.plan);
    watch_clear(&attachment.watch);
    return status;
}
