#include "launcher/site_output.h"

#include "common/file.h"
#include "common/memory.h"
#include "common/rest.h"
#include "launcher/appends.h"
#include "launcher/output_file.h"
#include "launcher/printer.h"
#include "launcher/report.h"

#include <unistd.h>

struct site_output {
    struct run *run;
    unsigned site;
    const struct site_output_handlers *handlers;
    void *context;
    struct channel *stream;
    struct appends *appends;
    uint64_t offset;
    int copy; /* -1 if there is none */
    bool ended;
};

static void use_record(void *context, struct frame record, const char *body)
{
    struct site_output *output = context;
    struct run *run = output->run;

    if (record.type >= OUTPUT_TO_FILE) {
        appends_take(output->appends, record, body);
    } else if (record.type == OUTPUT_TRAFFIC) {
        json_t *sent = json_loadb(body, record.size, 0, NULL);
        report_add_traffic(run->report, record.number, sent);
        json_decref(sent);
    } else if (run->printer && (record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR)) {
        printer_take(run->printer, record.type, record.number, body, record.size);
    }
}

/* Without it the job cannot be called a success. */
static void give_up(struct site_output *output, const char *why)
{
    struct run *run = output->run;

    output->ended = true;
    run_emit(run, event_failure(REASON_STAGING, EXIT_GRIDRUN, "site %s: cannot take its output: %s",
                                job_state_site_name(run->state, output->site), why));
}

static void take_record(struct site_output *output, struct frame record)
{
    struct run *run = output->run;
    struct evbuffer *input = output->stream->input;
    size_t size = FRAME_HEADER_SIZE + record.size;
    struct error err;

    output->offset += size;
    if (record.type >= OUTPUT_TO_FILE)
        appends_divert(output->appends, &record, evbuffer_pullup(input, FRAME_HEADER_SIZE));
    if (run->wants_output && (record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR)) {
        evbuffer_remove_buffer(input, run->front->output, size);
        return;
    }
    const char *bytes = (const char *)evbuffer_pullup(input, (ssize_t)size);
    use_record(output, record, bytes + FRAME_HEADER_SIZE);
    if (output->copy >= 0 && file_write_all(output->copy, bytes, size) < 0) {
        error_format(&err, "cannot write in %s: %m", run->record->folder);
        give_up(output, err.text);
    }
    evbuffer_drain(input, size);
}

/* Whole records only, so that the offset is always one to resume from. */
static void take_records(struct site_output *output)
{
    struct run *run = output->run;
    struct frame record;

    while (!output->ended && frame_peek(output->stream, &record)) {
        if (run->wants_output && !channel_has_room(run->front))
            return;
        take_record(output, record);
    }
    /* A manager that was killed may have left half a record. */
    output->ended |= output->stream->input_ended;
    if (run->printer)
        printer_flush(run->printer);
}

/* Told by a record's header, since its body may take round trips to come on a new connection. */
static bool is_flood(struct channel *stream)
{
    struct frame record;

    return frame_peek_header(stream, &record) && record.size >= OUTPUT_FLOOD_SIZE;
}

static void progressed(void *context)
{
    struct site_output *output = context;
    struct error err;
    int started = rest_check_start(output->stream, &err);

    if (started > 0 && is_flood(output->stream))
        output->handlers->flooded(output->context);
    if (started > 0)
        take_records(output);
    if (started < 0 && http_status(output->stream) == 416)
        give_up(output, err.text);
    if (output->ended) {
        site_output_stop(output);
        run_wake(output->run);
    } else if (started < 0 || (output->stream->failure && !output->stream->input_ended)) {
        site_output_stop(output);
        output->handlers->broke(output->context);
    }
}

void site_output_request(struct site_output *output, struct http *http, bool early)
{
    static const struct channel_handlers handlers = {progressed, NULL, progressed};

    if (output->stream || output->ended)
        return;
    output->stream = rest_open(http, "GET", "/v1/jobs/%s/output?early=%d&offset=%ju",
                               plan_name_at(&output->run->plan, output->site).text, early,
                               (uintmax_t)output->offset);
    channel_end(output->stream);
    channel_watch(output->stream, &handlers, output);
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

void site_output_check_size(struct site_output *output, uint64_t size)
{
    if (output->ended && output->offset < size && !output->run->state->fatal)
        give_up(output, "part of it is gone from the site's disk; run the job again");
}

bool site_output_has_ended(const struct site_output *output)
{
    return output->ended;
}

static void open_copy(struct site_output *output)
{
    struct error err;

    output->copy = output_file_open(output->run->record, output->site, &err);
    if (output->copy < 0) {
        give_up(output, err.text);
        return;
    }
    while (output_file_read(output->copy, &output->offset, use_record, output))
        continue;
    /* The last coordinator may have been killed within a record. */
    (void)!ftruncate(output->copy, (off_t)output->offset);
}

struct site_output *site_output_create(struct run *run, unsigned site,
                                       const struct site_output_handlers *handlers, void *context)
{
    struct site_output *output = xcalloc(1, sizeof *output);

    *output = (struct site_output){
        .run = run, .site = site, .handlers = handlers, .context = context, .copy = -1};
    output->appends = appends_create(run, site);
    if (run->options->detach && run->record)
        open_copy(output);
    return output;
}

void site_output_destroy(struct site_output *output)
{
    site_output_stop(output);
    if (output->copy >= 0)
        close(output->copy);
    appends_destroy(output->appends);
    free(output);
}
