#include "launcher/tools/site_reading.h"

#include "common/util/memory.h"
#include "gass/output/spool.h"
#include "launcher/tools/site_client.h"

#include <sys/param.h>

struct reading {
    const struct plan *plan;
    const struct site_reading_handlers *handlers;
    void *context;
    struct event_base *loop;
    size_t under_way;
    struct error failure; /* empty if there is none */
};

struct site_reader {
    struct reading *reading;
    struct site_range *range;
    uint64_t requested; /* the offset at which the stream began */
    struct site_client *client;
    struct channel *stream;
};

static void progressed(void *context);

static void request(struct site_reader *reader)
{
    static const struct channel_handlers handlers = {progressed, NULL, progressed};

    channel_destroy(reader->stream);
    reader->requested = reader->range->from;
    reader->stream = rest_open(site_client_http(reader->client), "GET",
                               "/v1/jobs/%s/output?observe=1&offset=%ju",
                               plan_name_at(reader->reading->plan, reader->range->site).text,
                               (uintmax_t)reader->requested);
    channel_end(reader->stream);
    channel_watch(reader->stream, &handlers, reader);
}

/* `why` is NULL unless it failed. */
static void finish(struct site_reader *reader, struct error *why)
{
    struct reading *reading = reader->reading;

    if (why) {
        site_client_explain(reader->client, why);
        reading->failure = *why;
    }
    channel_drop(&reader->stream);
    if (--reading->under_way == 0)
        event_base_loopbreak(reading->loop);
}

/* A new request is worth making only if the last one got somewhere. */
static void go_on(struct site_reader *reader, struct error *why)
{
    if (reader->range->from >= reader->range->to)
        finish(reader, NULL);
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
        reading->handlers->record(reading->context, record, bytes + FRAME_HEADER_SIZE);
        evbuffer_drain(stream->input, size);
        range->from += size;
    }
    if (!reading->handlers->pause(reading->context) || range->from >= range->to
        || stream->input_ended) {
        finish(reader, NULL);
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
        finish(reader,
               http_status(reader->stream) == 404 && reader->range->may_be_unknown ? NULL : &why);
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
