#include "launcher/output/site_output.h"

#include "common/io/rest.h"
#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/output/output_record.h"
#include "gass/output/spool.h"
#include "launcher/output/appends.h"
#include "launcher/output/output_copy.h"

#include <stdio.h>
#include <sys/param.h>

/* The site drops output SPOOL_LIMIT behind our reading, so stay within this of a lagging file. */
enum { LAG_MAX = SPOOL_LIMIT / 2 };
/* Reading what nobody needs is cheaper than a new request, up to about this much. */
enum { JUMP_MIN = SPOOL_LEAD };
/* After Ctrl-C, more output than this is a backlog. */
enum { LAST_WORDS_MAX = 64 << 10 };
static const double RETRY_SECONDS_MIN = 1, RETRY_SECONDS_MAX = 30;

struct site_output {
    struct run *run;
    unsigned site;
    const struct site_output_handlers *handlers;
    void *context;
    struct http *http; /* of use only while there is a stream */
    struct channel *stream;
    uint64_t offset; /* of the stream */
    uint64_t shown;  /* the front end and the report have had all before this */
    struct appends *appends;
    struct output_copy *copy; /* may be nullptr */
    bool copy_has_failed, has_had_last_try, ended, is_cut;
    uint64_t offset_at_interrupt;
    double retry_at; /* for a file or the copy that is behind */
    struct backoff backoff;
};

static struct short_text make_key(const struct site_output *output, const char *what)
{
    struct short_text key;

    snprintf(key.text, sizeof key.text, "%s %u", what, output->site);
    return key;
}

static bool is_copying(const struct site_output *output)
{
    return output->copy && !output->copy_has_failed;
}

static bool is_behind(const struct site_output *output)
{
    return output->copy_has_failed || appends_overdue(output->appends) != UINT64_MAX;
}

/* The lowest offset needed by the front end, a writable file or a working copy. */
static uint64_t find_wanted(const struct site_output *output)
{
    uint64_t wanted = MIN(output->shown, appends_wanted(output->appends));

    return is_copying(output) ? MIN(wanted, output_copy_offset(output->copy)) : wanted;
}

/* Whether to stop reading. A file that the user named and that lags is worth holding the ranks up
 * for; the copy is not, since it keeps less than the site does. After the job has ended, stop when
 * nothing that lags can be written. */
static bool must_wait(const struct site_output *output)
{
    uint64_t overdue = appends_overdue(output->appends), wanted = find_wanted(output);

    if (overdue < wanted && wanted - overdue > LAG_MAX)
        return true;
    return output->run->is_completing && is_behind(output) && !is_copying(output)
           && appends_wanted(output->appends) == UINT64_MAX;
}

static void note_traffic(struct site_output *output, struct frame record, const char *body)
{
    json_t *json = json_loadb(body, record.size, 0, nullptr);
    struct traffic traffic;

    if (DECODE(traffic, json, &traffic, &(struct error){""}) == 0)
        output->handlers->traffic(output->context, record.number, &traffic);
    CLEAR(traffic, &traffic);
    json_decref(json);
}

static void take_record(struct site_output *output, struct frame record)
{
    struct run *run = output->run;
    struct evbuffer *input = output->stream->input;
    size_t size = FRAME_HEADER_SIZE + record.size;
    uint64_t offset = output->offset;
    bool is_new = offset >= output->shown;

    output->offset += size;
    output->shown = MAX(output->shown, output->offset);
    if (record.type >= OUTPUT_TO_FILE)
        appends_divert(output->appends, &record, evbuffer_pullup(input, FRAME_HEADER_SIZE));
    bool is_for_file = appends_claim(output->appends, record.type);
    if (is_new && run->front->wants_output && !is_for_file
        && (record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR)) {
        evbuffer_remove_buffer(input, run->front->channel->output, size);
        return;
    }
    const char *bytes = (const char *)evbuffer_pullup(input, (ssize_t)size);
    appends_take(output->appends, offset, record, bytes + FRAME_HEADER_SIZE);
    if (is_new && record.type == OUTPUT_TRAFFIC)
        note_traffic(output, record, bytes + FRAME_HEADER_SIZE);
    if (is_copying(output) && offset == output_copy_offset(output->copy)) {
        if (is_for_file && !run->has_old_record)
            output_copy_omit(output->copy, size);
        else
            output_copy_add(output->copy, bytes, size);
    }
    evbuffer_drain(input, size);
}

static void write_copy(struct site_output *output, bool is_last)
{
    struct error err;

    if (!is_copying(output) || output_copy_offset(output->copy) > output->offset)
        return;
    if ((is_last ? output_copy_finish(output->copy, &err) : output_copy_flush(output->copy, &err))
        == 0) {
        run_clear_missing(output->run, make_key(output, "copy").text);
        return;
    }
    output->copy_has_failed = true;
    error_prefix(&err, "cannot keep a copy of the job's output");
    run_report_missing(output->run, make_key(output, "copy").text, err.text);
}

/* Take whole records only, so that the offset is always one to resume from. Returns whether the
 * output has ended. A manager that was killed may have left half a record at the end. */
static bool take_records(struct site_output *output)
{
    struct run *run = output->run;
    struct frame record;
    uint64_t before = output->offset;
    bool has_room = true;

    while (frame_peek(output->stream, &record)
           && (has_room = !run->front->wants_output || channel_has_room(run->front->channel)))
        take_record(output, record);
    if (output->offset > before) {
        appends_flush(output->appends, output->offset);
        write_copy(output, false);
    }
    return has_room && output->stream->input_ended;
}

/* Each retry reads a window's worth of output again, so retries back off. */
static void retry(struct site_output *output)
{
    output->retry_at = time_monotonic() + backoff_next(&output->backoff);
    output->copy_has_failed = false;
    appends_retry(output->appends);
}

static void progressed(void *context);

static void open_stream(struct site_output *output, bool early)
{
    static const struct channel_handlers handlers = {progressed, nullptr, progressed};

    site_output_stop(output);
    output->offset = find_wanted(output);
    output->stream = rest_open(output->http, "GET", "/v1/jobs/%s/output?early=%d&offset=%ju",
                               plan_name_at(&output->run->plan, output->site).text, early,
                               (uintmax_t)output->offset);
    channel_end(output->stream);
    channel_watch(output->stream, &handlers, output);
}

/* Stop, open or reopen the stream, so that it reads from the offset that is needed. */
static void steer(struct site_output *output, bool early)
{
    uint64_t wanted = find_wanted(output);

    if (must_wait(output)) {
        site_output_stop(output);
        run_wake(output->run);
    } else if (!output->stream || wanted < output->offset || wanted > output->offset + JUMP_MIN) {
        open_stream(output, early);
    }
}

static void end(struct site_output *output)
{
    site_output_stop(output);
    output->ended = true;
    run_wake(output->run);
}

/* If a file or the copy lags, try it once more: disk space may have been freed. */
static void reach_end(struct site_output *output)
{
    appends_finish(output->appends, output->offset);
    write_copy(output, true);
    if (!is_behind(output) || output->has_had_last_try || output->stream->failure) {
        end(output);
        return;
    }
    output->has_had_last_try = true;
    retry(output);
    open_stream(output, false);
}

static void report_loss(struct site_output *output, const char *why)
{
    struct error text;

    error_format(&text, "site %s: part of its output is missing: %s",
                 job_state_site_name(output->run->state, output->site), why);
    run_report_loss(output->run, make_key(output, "output").text, text.text);
    output->run->front->lacks_output |= output->run->front->wants_output;
}

/* Skip output that the site has dropped. A gap in the copy is left for gridattach to report. */
static void skip_gap(struct site_output *output, uint64_t start, const char *why)
{
    if (start <= output->offset) {
        report_loss(output, why);
        reach_end(output);
        return;
    }
    if (output->run->front->wants_output && output->shown < start)
        report_loss(output, why);
    output->shown = MAX(output->shown, start);
    appends_skip(output->appends, start);
    if (is_copying(output))
        output_copy_skip(output->copy, start);
    if (!output->stream->failure)
        open_stream(output, false);
    else
        site_output_stop(output);
}

/* Judge by the header alone, since the body may take round trips to come on a new connection. */
static bool is_flood(struct channel *stream)
{
    struct frame record;

    return frame_peek_header(stream, &record) && record.size >= OUTPUT_FLOOD_SIZE;
}

static void progressed(void *context)
{
    struct site_output *output = context;
    struct error err;
    uint64_t start;
    enum spool_answer answer = spool_check_answer(output->stream, &start, &err);

    run_check_claim(output->run);
    if (answer == SPOOL_FLOWING && is_flood(output->stream))
        output->handlers->flooded(output->context);
    if (answer == SPOOL_GONE) {
        skip_gap(output, start, err.text);
    } else if (answer == SPOOL_FLOWING && take_records(output)) {
        reach_end(output);
    } else if (answer == SPOOL_FAILED
               || (output->stream->failure && !output->stream->input_ended)) {
        site_output_stop(output);
        output->handlers->broke(output->context);
    } else if (!output->stream->failure) {
        steer(output, false);
    }
}

void site_output_request(struct site_output *output, struct http *http, bool early)
{
    if (output->ended)
        return;
    output->http = http;
    if (is_behind(output) && !output->run->is_completing && time_monotonic() >= output->retry_at)
        retry(output);
    steer(output, early);
}

void site_output_stop(struct site_output *output)
{
    channel_drop(&output->stream);
}

void site_output_resume(struct site_output *output)
{
    if (output->stream && evbuffer_get_length(output->stream->input))
        channel_reread(output->stream);
}

void site_output_note_interrupt(struct site_output *output)
{
    output->offset_at_interrupt = output->offset;
}

/* A lower bound until the site is done. */
static uint64_t find_size(const struct site_output *output)
{
    const struct event_done *done = output->run->state->sites[output->site].done;
    struct frame record = {};

    if (done)
        return done->output_size;
    if (!output->stream || http_status(output->stream) != 200)
        return output->offset;
    frame_peek_header(output->stream, &record);
    return output->offset + MAX(record.size, evbuffer_get_length(output->stream->input));
}

void site_output_cut_backlog(struct site_output *output)
{
    struct run *run = output->run;
    bool has_files = appends_wanted(output->appends) != UINT64_MAX || is_behind(output);

    if (output->ended || has_files || output->copy
        || find_size(output) <= output->offset_at_interrupt + LAST_WORDS_MAX)
        return;
    output->is_cut = true;
    end(output);
    if (run->record && !run->options->local)
        run_say(run, "site %s: the rest of its output is not shown; \"gridattach %s\" prints it",
                job_state_site_name(run->state, output->site), run->plan.id);
    else
        run_say(run, "site %s: the rest of its output is not shown",
                job_state_site_name(run->state, output->site));
}

void site_output_check_size(struct site_output *output, uint64_t size)
{
    if (output->is_cut)
        return;
    if (must_wait(output)) {
        if (!output->ended && output->run->state->sites[output->site].done)
            end(output);
        if (output->ended && output->run->front->wants_output && output->shown < size)
            report_loss(output, "it was not read; gridattach prints it");
    } else if (output->ended && output->shown < size) {
        report_loss(output, "it is gone from the site's disk");
    }
}

bool site_output_has_ended(const struct site_output *output)
{
    return output->ended;
}

/* Only a record of format 1 has a copy of what goes to files. */
static void recall_record(void *context, uint64_t offset, struct frame record, const char *body)
{
    struct site_output *output = context;

    if (record.type == OUTPUT_TRAFFIC)
        note_traffic(output, record, body);
    if (output->run->has_old_record && appends_wanted(output->appends) >= offset) {
        appends_take(output->appends, offset, record, body);
        appends_flush(output->appends, offset + FRAME_HEADER_SIZE + record.size);
    }
}

static void open_copy(struct site_output *output)
{
    struct run *run = output->run;
    struct output_cursor cursor = {
        .record = run->record, .attempt = run->plan.attempt, .site = output->site};

    while (run->is_resumed && output_copy_read(&cursor, recall_record, output) != OUTPUT_AT_END)
        continue;
    output->copy = output_copy_create(cursor, run->plan.site_count);
    output->shown = cursor.offset;
}

struct site_output *site_output_create(struct run *run, unsigned site,
                                       const struct site_output_handlers *handlers, void *context)
{
    struct site_output *output = xcalloc(1, sizeof *output);

    *output =
        (struct site_output){.run = run, .site = site, .handlers = handlers, .context = context};
    output->backoff = BACKOFF_RETRY(RETRY_SECONDS_MIN, RETRY_SECONDS_MAX);
    output->appends = appends_create(run, site);
    if (run->options->detach && run->record)
        open_copy(output);
    return output;
}

void site_output_destroy(struct site_output *output)
{
    site_output_stop(output);
    output_copy_destroy(output->copy);
    appends_destroy(output->appends);
    free(output);
}
