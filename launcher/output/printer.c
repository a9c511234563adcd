#include "launcher/output/printer.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum { HELD_MAX = 8 * PRINTER_LINE_MAX, BATCH_SIZE = 128 << 10, BAR_MAX = 4 << 10 };

/* An unfinished line is shown after this long, even if other ranks never pause. */
static const double PROMPT_SECONDS = 0.3;

struct sink {
    int fd; /* -1 for one in memory */
    struct evbuffer *backlog;
    int failure;
    bool is_terminal, has_gap;
    bool shows_bars, shows_prompts; /* someone may be watching, or waiting to answer */
    struct sink *twin;              /* the other sink, if both go to one place that is watched */
    struct rank_stream *open_line;  /* whose line was begun here and not finished */
};

/* One rank's stdout or stderr. */
struct rank_stream {
    uint64_t key;
    uint32_t rank;
    struct sink *sink;
    struct evbuffer *held; /* the start of its unfinished line */
    uint64_t held_from;
    double held_since;
    bool is_shown; /* its unfinished line was written early, for someone to see */
    UT_hash_handle hh;
};

struct printer {
    struct sink out, err;
    bool is_in_memory, labels, one_rank, shows_progress, progress_shown;
    struct rank_stream *sources;
    size_t held;
    struct rank_stream *latest; /* the last to leave a line unfinished */
    /* One batch for both sinks keeps stdout and stderr in the order in which they came. */
    struct sink *batch_sink;
    char batch[BATCH_SIZE];
    size_t batch_size;
    uint64_t offset;
};

static void clear_progress(struct printer *printer)
{
    static const char erase_line[] = "\r\033[K";

    if (printer->progress_shown)
        file_write_all(STDERR_FILENO, erase_line, strlen(erase_line));
    printer->progress_shown = false;
}

/* Returns how much was written. */
static size_t write_some(struct sink *sink, const char *data, size_t size)
{
    size_t done = 0;

    sink->failure = 0;
    while (done < size && !sink->failure) {
        ssize_t wrote = write(sink->fd, data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            sink->failure = errno;
    }
    return done;
}

static void write_backlog(struct sink *sink)
{
    while (sink->failure && !sink->has_gap) {
        int failure = sink->failure;
        size_t size = evbuffer_get_contiguous_space(sink->backlog);
        const char *data = (const char *)evbuffer_pullup(sink->backlog, (ssize_t)size);
        evbuffer_drain(sink->backlog, write_some(sink, data, size));
        if (sink->failure)
            return;
        if (evbuffer_get_length(sink->backlog))
            sink->failure = failure;
    }
}

static void write_now(struct printer *printer, const char *data, size_t size)
{
    struct sink *sink = printer->batch_sink;

    if (!size || sink->has_gap)
        return;
    clear_progress(printer);
    write_backlog(sink);
    size_t done = sink->failure ? 0 : write_some(sink, data, size);
    evbuffer_add(sink->backlog, data + done, size - done);
    sink->has_gap = evbuffer_get_length(sink->backlog) > PRINTER_BACKLOG_MAX;
}

static void write_batch(struct printer *printer)
{
    write_now(printer, printer->batch, printer->batch_size);
    printer->batch_size = 0;
}

static void write_bytes(struct printer *printer, struct sink *sink, const char *data, size_t size)
{
    bool large = size >= BATCH_SIZE / 4;

    if (sink->fd < 0) {
        evbuffer_add(sink->backlog, data, size);
        return;
    }
    if (sink != printer->batch_sink || large || printer->batch_size + size > BATCH_SIZE)
        write_batch(printer);
    printer->batch_sink = sink;
    if (large) {
        write_now(printer, data, size);
        return;
    }
    memcpy(printer->batch + printer->batch_size, data, size);
    printer->batch_size += size;
}

static void close_line(struct printer *printer, struct sink *sink)
{
    if (sink->open_line)
        write_bytes(printer, sink, "\n", 1);
    sink->open_line = nullptr;
}

/* Start a rank's line. Another rank's open line is ended only with labels, on a terminal, or if it
 * was written early. */
static void begin_line(struct printer *printer, struct rank_stream *source)
{
    struct sink *sink = source->sink;
    char label[16];

    const struct rank_stream *beside = sink->twin ? sink->twin->open_line : nullptr;
    if (beside && beside->rank != source->rank && beside->is_shown)
        close_line(printer, sink->twin);
    if (sink->open_line == source)
        return;
    if (sink->open_line && (printer->labels || sink->is_terminal || sink->open_line->is_shown))
        write_bytes(printer, sink, "\n", 1);
    if (printer->labels)
        write_bytes(printer, sink, label,
                    (size_t)snprintf(label, sizeof label, "[%u] ", source->rank));
}

static void write_text(struct printer *printer, struct rank_stream *source, const char *data,
                       size_t size)
{
    while (size) {
        const char *newline = printer->labels ? memchr(data, '\n', size) : nullptr;
        size_t piece = newline ? (size_t)(newline - data) + 1 : size;
        begin_line(printer, source);
        write_bytes(printer, source->sink, data, piece);
        source->sink->open_line = data[piece - 1] == '\n' ? nullptr : source;
        source->is_shown &= source->sink->open_line == source;
        data += piece;
        size -= piece;
    }
}

static void release_held(struct printer *printer, struct rank_stream *source)
{
    for (size_t size; (size = evbuffer_get_contiguous_space(source->held)) > 0;) {
        write_text(printer, source, (const char *)evbuffer_pullup(source->held, (ssize_t)size),
                   size);
        evbuffer_drain(source->held, size);
        printer->held -= size;
    }
}

static struct rank_stream *find_source(struct printer *printer, enum output_record kind,
                                       uint32_t rank)
{
    uint64_t key = (uint64_t)rank << 1 | (kind == OUTPUT_STDERR);
    struct rank_stream *source;

    HASH_FIND(hh, printer->sources, &key, sizeof key, source);
    if (source)
        return source;
    source = xcalloc(1, sizeof *source);
    source->key = key;
    source->rank = rank;
    source->sink = kind == OUTPUT_STDERR ? &printer->err : &printer->out;
    source->held = xcheck(evbuffer_new());
    HASH_ADD(hh, printer->sources, key, sizeof key, source);
    return source;
}

static void show_held(struct printer *printer, struct rank_stream *source)
{
    if (!evbuffer_get_length(source->held))
        return;
    release_held(printer, source);
    source->is_shown = true;
}

/* Whether what is held redraws itself with "\r". One at the very end may be half of a CRLF, and
 * counts only once the output `has_paused`. */
static bool holds_bar(struct rank_stream *source, bool has_paused)
{
    size_t size = evbuffer_get_length(source->held);

    if (!source->sink->shows_bars || !size || size > BAR_MAX)
        return false;
    const unsigned char *text = evbuffer_pullup(source->held, -1);
    return !memchr(text, '\0', size) && memchr(text, '\r', has_paused ? size : size - 1);
}

/* Two bars would push each other up the screen, so the second waits. */
static bool is_due(struct rank_stream *source)
{
    const struct rank_stream *open = source->sink->open_line;

    return open ? open == source && source->is_shown : holds_bar(source, false);
}

static void show_latest(struct printer *printer)
{
    struct rank_stream *source = printer->latest;

    if (source && (source->sink->shows_prompts || holds_bar(source, true)))
        show_held(printer, source);
}

void printer_take(struct printer *printer, enum output_record kind, uint32_t rank, const char *data,
                  size_t size)
{
    struct rank_stream *source = find_source(printer, kind, rank);
    const char *newline = memrchr(data, '\n', size);
    size_t whole = printer->one_rank ? size : newline ? (size_t)(newline - data) + 1 : 0;

    if (whole || !size)
        release_held(printer, source);
    write_text(printer, source, data, whole);
    if (!evbuffer_get_length(source->held) && whole < size)
        source->held_since = time_monotonic();
    if (!evbuffer_get_length(source->held))
        source->held_from = printer->offset;
    evbuffer_add(source->held, data + whole, size - whole);
    printer->held += size - whole;
    if (whole < size)
        printer->latest = source;
    if (is_due(source))
        show_held(printer, source);
    if (evbuffer_get_length(source->held) > PRINTER_LINE_MAX || printer->held > HELD_MAX)
        release_held(printer, source);
}

void printer_copy(struct printer *printer, enum output_record kind, const char *text, size_t size)
{
    write_bytes(printer, kind == OUTPUT_STDERR ? &printer->err : &printer->out, text, size);
}

void printer_set_offset(struct printer *printer, uint64_t offset)
{
    printer->offset = offset;
}

uint64_t printer_first_held(const struct printer *printer)
{
    uint64_t first = UINT64_MAX;

    for (const struct rank_stream *source = printer->sources; source; source = source->hh.next)
        if (evbuffer_get_length(source->held) && source->held_from < first)
            first = source->held_from;
    return first;
}

void printer_close_lines(struct printer *printer, bool all)
{
    if (all)
        printer_finish(printer);
    if (!printer->labels || printer->one_rank)
        return;
    close_line(printer, &printer->out);
    close_line(printer, &printer->err);
}

void printer_flush(struct printer *printer)
{
    if (printer->latest && time_monotonic() > printer->latest->held_since + PROMPT_SECONDS)
        show_latest(printer);
    write_batch(printer);
    write_backlog(&printer->out);
    write_backlog(&printer->err);
}

void printer_show_prompt(struct printer *printer)
{
    show_latest(printer);
    write_batch(printer);
}

void printer_finish(struct printer *printer)
{
    for (struct rank_stream *source = printer->sources; source; source = source->hh.next)
        release_held(printer, source);
    printer_flush(printer);
    clear_progress(printer);
}

void printer_say(struct printer *printer, const char *message)
{
    if (printer->err.fd == STDERR_FILENO)
        close_line(printer, &printer->err);
    write_batch(printer);
    clear_progress(printer);
    log_line("%s", message);
}

void printer_show_progress(struct printer *printer, const char *text)
{
    struct winsize window = {};
    char line[512];

    if (!printer->shows_progress || printer->out.open_line || printer->err.open_line)
        return;
    clear_progress(printer);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t room = window.ws_col > 1 && window.ws_col < sizeof line ? window.ws_col : 80;
    snprintf(line, room, "gridrun: %s", text);
    /* The text holds names that sites chose, so remove control characters. */
    for (char *at = line; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    printer->progress_shown = *text && file_write_all(STDERR_FILENO, line, strlen(line)) == 0;
}

int printer_errno(const struct printer *printer)
{
    if (printer->err.failure == EPIPE || !printer->out.failure)
        return printer->err.failure;
    return printer->out.failure;
}

/* Appending lets both streams go to one file. */
static int open_sink(struct sink *sink, const char *path, int otherwise, struct error *err)
{
    sink->backlog = xcheck(evbuffer_new());
    sink->fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, DEFFILEMODE)
                    : otherwise;
    if (sink->fd < 0)
        return error_set(err, "cannot write %s: %m", path);
    sink->is_terminal = isatty(sink->fd);
    struct stat status;
    sink->shows_bars =
        sink->is_terminal || (fstat(sink->fd, &status) == 0 && S_ISFIFO(status.st_mode));
    sink->shows_prompts = sink->is_terminal || (sink->shows_bars && isatty(STDIN_FILENO));
    return 0;
}

static void find_twins(struct sink *one, struct sink *other)
{
    struct stat first, second;

    if (one->shows_bars && fstat(one->fd, &first) == 0 && fstat(other->fd, &second) == 0
        && first.st_dev == second.st_dev && first.st_ino == second.st_ino) {
        one->twin = other;
        other->twin = one;
    }
}

struct printer *printer_create(const struct options *options, long rank_count, struct error *err)
{
    struct printer *printer = xcalloc(1, sizeof *printer);

    printer->labels = options->label_output && !options->explain && !options->draw;
    printer->one_rank = rank_count == 1;
    printer->shows_progress = !options->quiet && isatty(STDERR_FILENO);
    if (open_sink(&printer->out, options->output_path, STDOUT_FILENO, err) == 0
        && open_sink(&printer->err, options->error_path, STDERR_FILENO, err) == 0) {
        find_twins(&printer->out, &printer->err);
        return printer;
    }
    printer_destroy(printer);
    return nullptr;
}

struct printer *printer_create_in_memory(const struct options *options, long rank_count,
                                         struct evbuffer *text)
{
    struct printer *printer = xcalloc(1, sizeof *printer);

    printer->labels = options->label_output;
    printer->one_rank = rank_count == 1;
    printer->out = printer->err = (struct sink){.fd = -1, .backlog = text};
    printer->is_in_memory = true;
    return printer;
}

static void close_sink(const struct printer *printer, struct sink *sink)
{
    if (sink->fd > STDERR_FILENO)
        close(sink->fd);
    if (sink->backlog && !printer->is_in_memory)
        evbuffer_free(sink->backlog);
}

void printer_destroy(struct printer *printer)
{
    if (!printer)
        return;
    struct rank_stream *source = printer->sources;
    HASH_CLEAR(hh, printer->sources);
    for (struct rank_stream *following; source; source = following) {
        following = source->hh.next;
        evbuffer_free(source->held);
        free(source);
    }
    close_sink(printer, &printer->out);
    close_sink(printer, &printer->err);
    free(printer);
}
