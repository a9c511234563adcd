#include "launcher/tools/site_reading.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/output/spool.h"
#include "launcher/tools/site_client.h"

#include <sys/param.h>

struct reading {
    const struct plan *plan;
    const struct site_reading_handlers *handlers;
    void *context;
    struct event_base *loop;
    size_t under_way, behind;
    struct error failure; /* empty if there is none */
};

struct site_reader {
    struct reading *reading;
    struct site_range *range;
    uint64_t requested; /* the offset at which the stream began */
    uint64_t size;      /* of the site's output when it was first asked */
    bool is_behind;     /* it has yet to read that far */
    struct site_client *client;
    struct channel *stream;
};

static void progressed(void *context);

static void open_stream(struct site_reader *reader, uint64_t offset,
                        const struct channel_handlers *handlers)
{
    channel_destroy(reader->stream);
    reader->stream = rest_open(
        site_client_http(reader->client), "GET", "/v1/jobs/%s/output?observe=1&offset=%ju",
        plan_name_at(reader->reading->plan, reader->range->site).text, (uintmax_t)offset);
    channel_end(reader->stream);
    channel_watch(reader->stream, handlers, reader);
}

static void request(struct site_reader *reader)
{
    static const struct channel_handlers handlers = {progressed, nullptr, progressed};

    reader->requested = reader->range->from;
    open_stream(reader, reader->requested, &handlers);
}

static void note_progress(struct site_reader *reader, bool is_finished)
{
    struct reading *reading = reader->reading;

    if (!reader->is_behind || (!is_finished && reader->range->from < reader->size))
        return;
    reader->is_behind = false;
    if (--reading->behind == 0)
        reading->handlers->caught_up(reading->context);
}

/* `why` is nullptr unless it failed. */
static void finish(struct site_reader *reader, struct error *why)
{
    struct reading *reading = reader->reading;

    if (why) {
        site_client_explain(reader->client, why);
        reading->failure = *why;
    }
    note_progress(reader, true);
    channel_drop(&reader->stream);
    if (--reading->under_way == 0)
        event_base_loopbreak(reading->loop);
}

/* A site gives the size when it refuses an offset. If it does not, all its output counts as new. */
static void size_answered(void *context)
{
    struct site_reader *reader = context;
    json_t *body = nullptr;
    struct error why = {""};

    if (rest_take_answer(reader->stream, &body, &why) == 0)
        return;
    reader->size = (uint64_t)json_get_integer(body, "size");
    json_decref(body);
    note_progress(reader, false);
    if (!reader->stream->failure && site_client_http(reader->client))
        request(reader);
    else
        finish(reader, &why);
}

static void request_size(struct site_reader *reader)
{
    static const struct channel_handlers handlers = {size_answered, nullptr, size_answered};

    reader->is_behind = true;
    reader->reading->behind++;
    open_stream(reader, INT64_MAX, &handlers);
}

/* A new request is worth making only if the last one got somewhere. */
static void go_on(struct site_reader *reader, struct error *why)
{
    if (reader->range->from >= reader->range->to)
        finish(reader, nullptr);
    else if (reader->range->from > reader->requested && site_client_http(reader->client))
        request(reader);
    else
        finish(reader, why);
}

static void skip_to(struct site_reader *reader, uint64_t start)
{
    struct site_range *range = reader->range;

    start = MIN(start, range->to);
    if (start <= range->from)
        return;
    reader->reading->handlers->gap(reader->reading->context, range->site, start - range->from);
    range->from = start;
}

static void take_records(struct site_reader *reader)
{
    const struct reading *reading = reader->reading;
    struct site_range *range = reader->range;
    struct channel *stream = reader->stream;
    struct frame record;
    struct error why;

    while (range->from < range->to && frame_peek(stream, &record)) {
        size_t size = FRAME_HEADER_SIZE + record.size;
        const char *bytes = (const char *)evbuffer_pullup(stream->input, (ssize_t)size);
        reading->handlers->record(reading->context, range->site, record, bytes + FRAME_HEADER_SIZE);
        evbuffer_drain(stream->input, size);
        range->from += size;
        note_progress(reader, false);
    }
    if (!reading->handlers->pause(reading->context) || range->from >= range->to
        || stream->input_ended) {
        finish(reader, nullptr);
    } else if (stream->failure) {
        error_format(&why, "%s", stream->failure);
        go_on(reader, &why);
    }
}

static void progressed(void *context)
{
    struct site_reader *reader = context;
    struct error why;
    uint64_t start;

    switch (spool_check_answer(reader->stream, &start, &why)) {
    case SPOOL_AWAITED:
        break;
    case SPOOL_FLOWING:
        take_records(reader);
        break;
    case SPOOL_GONE:
        skip_to(reader, start);
        go_on(reader, &why);
        break;
    case SPOOL_FAILED:
        finish(reader, http_status(reader->stream) == 404 && reader->range->may_be_unknown ? nullptr
                                                                                           : &why);
        break;
    }
}

int site_reading_run(const struct plan *plan, struct site_range *ranges, size_t count,
                     const struct site_reading_handlers *handlers, void *context, struct error *err)
{
    struct reading reading = {
        .plan = plan, .handlers = handlers, .context = context, .loop = loop_create()};
    struct site_reader *readers = xcalloc(count, sizeof *readers);

    for (size_t i = 0; i < count; i++) {
        readers[i] = (struct site_reader){.reading = &reading, .range = &ranges[i]};
        readers[i].client =
            site_client_open(reading.loop, plan->sites[ranges[i].site].contact, err);
        if (!readers[i].client) {
            reading.failure = *err;
            continue;
        }
        if (handlers->caught_up)
            request_size(&readers[i]);
        else
            request(&readers[i]);
        reading.under_way++;
    }
    if (reading.under_way)
        event_base_dispatch(reading.loop);
    for (size_t i = 0; i < count; i++) {
        channel_destroy(readers[i].stream);
        site_client_destroy(readers[i].client);
    }
    free(readers);
    event_base_free(reading.loop);
    *err = reading.failure;
    return err->text[0] ? -1 : 0;
}
