#include "gram/manager/nodes/stdin_relay.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/splice.h"
#include "common/util/memory.h"

#include <sys/param.h>

struct stdin_relay {
    struct site_job *job;
    struct channel *source, *sink;
    uint64_t taken, source_offset;
};

static void move_input(void *context)
{
    struct stdin_relay *input = context;
    struct channel *source = input->source;

    if (!source || !input->sink)
        return;
    size_t before = evbuffer_get_length(source->input);
    evbuffer_drain(source->input, MIN(before, input->taken - input->source_offset));
    if (channel_is_exhausted(source) && input->source_offset + before < input->taken
        && !input->sink->output_ended) {
        site_job_fail(input->job, REASON_NETWORK, EXIT_GRIDRUN,
                      "the job's stdin was cut short when gridrun died; run the job again");
        return;
    }
    splice_move(source, input->sink);
    size_t moved = before - evbuffer_get_length(source->input);
    if (!moved)
        return;
    input->source_offset += moved;
    input->taken = MAX(input->taken, input->source_offset);
    frame_put(source->output, (struct frame){.number = (uint32_t)input->source_offset}, nullptr);
}

static void source_failed(void *context)
{
    channel_drop(&((struct stdin_relay *)context)->source);
}

static void sink_failed(void *context)
{
    channel_drop(&((struct stdin_relay *)context)->sink);
}

void stdin_relay_set_source(struct stdin_relay *input, struct channel *stream, uint64_t offset)
{
    static const struct channel_handlers handlers = {move_input, nullptr, source_failed};

    if (offset > input->taken) {
        rest_refuse(stream, 416, "the site has stdin only up to byte %ju", (uintmax_t)input->taken);
        return;
    }
    channel_destroy(input->source);
    input->source = stream;
    input->source_offset = offset;
    rest_accept(stream);
    channel_watch(stream, &handlers, input);
}

void stdin_relay_set_sink(struct stdin_relay *input, struct channel *stream)
{
    static const struct channel_handlers handlers = {move_input, move_input, sink_failed};

    channel_destroy(input->sink);
    input->sink = stream;
    rest_accept(stream);
    channel_watch(stream, &handlers, input);
}

struct stdin_relay *stdin_relay_create(struct site_job *job)
{
    struct stdin_relay *input = xcalloc(1, sizeof *input);

    input->job = job;
    return input;
}

void stdin_relay_destroy(struct stdin_relay *input)
{
    channel_destroy(input->source);
    channel_destroy(input->sink);
    free(input);
}
