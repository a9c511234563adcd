#include "transport/rank/collectives/pipeline.h"

#include "transport/rank/collectives/scratch.h"
#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/heap.h"

#include <stdint.h>

/* No segment opens while the running ones hold more than this. */
enum { SCRATCH_BUDGET = 32 << 20 };

enum action { SEND, RECEIVE, RECEIVE_UP_TO, WAIT, WAIT_TURN, COPY, WRITE, REDUCE };

struct pipeline_step {
    enum action action;
    int peer;
    MPI_Op op;
    MPI_Request request;
    struct data data, source;
    struct stream *stream;
    size_t *size;
};

static void fail(struct pipeline *pipeline, int error)
{
    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = error;
}

static void start_step(struct pipeline *pipeline, struct pipeline_step *step, int lane)
{
    const struct private_comm *channel = &pipeline->channel;
    bool failed = pipeline->error != MPI_SUCCESS;

    if (step->action == SEND) {
        struct data data = failed ? data_bytes(nullptr, 0) : step->data;
        fail(pipeline, private_comm_send(channel, step->peer, lane, data, &step->request));
    } else if (step->action == RECEIVE || step->action == RECEIVE_UP_TO) {
        fail(pipeline, private_comm_receive(channel, step->peer, lane, step->data, &step->request));
    } else if (step->action == COPY && !failed) {
        data_copy(step->data, step->source);
    } else if (step->action == WRITE && !failed) {
        stream_write(step->stream, step->source.base, data_size(step->source));
    } else if (step->action == REDUCE && !failed) {
        fail(pipeline, mpi.Reduce_local_c(step->source.base, step->data.base, step->data.count,
                                          step->data.element->type, step->op));
    }
}

static void end_transfer(struct pipeline *pipeline, struct pipeline_step *step, int result,
                         const MPI_Status *status)
{
    MPI_Count size;

    step->request = MPI_REQUEST_NULL;
    fail(pipeline, result);
    if (step->action == SEND || result != MPI_SUCCESS)
        return;
    mpi.Get_count_c(status, MPI_BYTE, &size);
    if (step->size)
        *step->size = (size_t)size;
    if (step->action == RECEIVE && (size_t)size != data_size(step->data)
        && pipeline->error == MPI_SUCCESS)
        fail(pipeline, library_make_error(MPI_ERR_OTHER, "gridrun",
                                          "the ranks of a collective operation gave different "
                                          "amounts of data; check their counts and types"));
}

/* Start every step that can start. */
static void run_segment(struct pipeline *pipeline, struct segment *segment, bool oldest)
{
    for (;;) {
        while (segment->finished < segment->started
               && segment->steps[segment->finished].request == MPI_REQUEST_NULL)
            segment->finished++;
        if (segment->started == segment->count)
            return;
        struct pipeline_step *step = &segment->steps[segment->started];
        bool busy = segment->finished < segment->started;
        if ((step->action == WAIT && busy) || (step->action == WAIT_TURN && (busy || !oldest)))
            return;
        start_step(pipeline, step, segment->lane);
        segment->started++;
    }
}

static bool has_ended(const struct segment *segment)
{
    return segment->finished == segment->count;
}

static void clear_segment(struct segment *segment)
{
    scratch_release(segment->scratch);
    free(segment->steps);
    *segment = (struct segment){};
}

static struct segment *segment_at(struct pipeline *pipeline, size_t index)
{
    return &pipeline->window[index % CHANNEL_LANES];
}

/* Segments retire in order. The oldest unfinished segment of the whole operation is therefore open
 * on every rank that still has a part in it, whatever the size of each rank's window. */
void pipeline_start(struct pipeline *pipeline)
{
    gateway_begin_batch();
    for (size_t i = pipeline->retired; i < pipeline->opened; i++) {
        struct segment *segment = segment_at(pipeline, i);
        run_segment(pipeline, segment, i == pipeline->retired);
        if (i == pipeline->retired && has_ended(segment)) {
            clear_segment(segment);
            pipeline->retired++;
        }
    }
    gateway_end_batch();
}

/* Wait until some segment's first unfinished transfer has ended, and carry on from there. */
static void advance(struct pipeline *pipeline)
{
    struct pipeline_step *steps[CHANNEL_LANES];
    MPI_Request requests[CHANNEL_LANES];
    MPI_Status status;
    int count = 0, index = 0;

    for (size_t i = pipeline->retired; i < pipeline->opened; i++) {
        struct segment *segment = segment_at(pipeline, i);
        if (segment->finished < segment->started) {
            steps[count] = &segment->steps[segment->finished];
            requests[count] = steps[count]->request;
            count++;
        }
    }
    /* MPI_Waitany gives every error to MPI_COMM_WORLD. MPI_Wait does so only in MPICH 4.0. */
    int result =
        count == 1 ? mpi.Wait(requests, &status) : mpi.Waitany(count, requests, &index, &status);
    end_transfer(pipeline, steps[index], result, &status);
    pipeline_start(pipeline);
}

static bool is_full(struct pipeline *pipeline)
{
    size_t bytes = 0;

    for (size_t i = pipeline->retired; i < pipeline->opened; i++)
        bytes += segment_at(pipeline, i)->scratch_bytes;
    return pipeline->opened - pipeline->retired == CHANNEL_LANES || bytes > SCRATCH_BUDGET;
}

struct segment *pipeline_open(struct pipeline *pipeline, size_t number)
{
    pipeline_start(pipeline);
    while (is_full(pipeline))
        advance(pipeline);
    struct segment *segment = segment_at(pipeline, pipeline->opened++);
    segment->lane = (int)((pipeline->first_lane + number) % CHANNEL_LANES);
    return segment;
}

struct segment *pipeline_open_preface(struct pipeline *pipeline)
{
    struct segment *segment = pipeline_open(pipeline, 0);

    pipeline->first_lane++;
    return segment;
}

void pipeline_await(struct pipeline *pipeline, const struct segment *segment)
{
    pipeline_start(pipeline);
    while (!has_ended(segment))
        advance(pipeline);
}

void pipeline_copy(struct pipeline *pipeline, struct data to, struct data from)
{
    if (data_size(from) > data_size(to))
        fail(pipeline, MPI_ERR_TRUNCATE);
    else
        data_copy(to, from);
}

int pipeline_finish(struct pipeline *pipeline)
{
    pipeline_start(pipeline);
    while (pipeline->retired < pipeline->opened)
        advance(pipeline);
    if (pipeline->error != MPI_SUCCESS)
        mpi.Comm_call_errhandler(pipeline->channel.comm, pipeline->error);
    return pipeline->error;
}

struct data segment_scratch(struct segment *segment, struct data like)
{
    MPI_Count start;
    size_t bytes = data_footprint(like, &start);
    /* Keep the base aligned, since a user's operation reads the elements through it. */
    size_t padding = (size_t)start % alignof(max_align_t);
    void *memory = scratch_add(&segment->scratch, padding + bytes);

    segment->scratch_bytes += bytes;
    like.base = (char *)((uintptr_t)memory + padding - (uintptr_t)start);
    return like;
}

static void add_step(struct segment *segment, struct pipeline_step step)
{
    if (segment->count == segment->capacity) {
        segment->capacity = 2 * segment->capacity + 8;
        segment->steps = heap_resize(segment->steps, segment->capacity * sizeof step);
    }
    step.request = MPI_REQUEST_NULL;
    segment->steps[segment->count++] = step;
}

void segment_send(struct segment *segment, int peer, struct data data)
{
    add_step(segment, (struct pipeline_step){.action = SEND, .peer = peer, .data = data});
}

void segment_receive(struct segment *segment, int peer, struct data data)
{
    add_step(segment, (struct pipeline_step){.action = RECEIVE, .peer = peer, .data = data});
}

void segment_receive_up_to(struct segment *segment, int peer, struct data data, size_t *size)
{
    add_step(segment, (struct pipeline_step){
                          .action = RECEIVE_UP_TO, .peer = peer, .data = data, .size = size});
}

void segment_wait(struct segment *segment)
{
    add_step(segment, (struct pipeline_step){.action = WAIT});
}

void segment_wait_turn(struct segment *segment)
{
    add_step(segment, (struct pipeline_step){.action = WAIT_TURN});
}

void segment_copy(struct segment *segment, struct data to, struct data from)
{
    add_step(segment, (struct pipeline_step){.action = COPY, .data = to, .source = from});
}

void segment_write(struct segment *segment, struct stream *to, struct data bytes)
{
    add_step(segment, (struct pipeline_step){.action = WRITE, .stream = to, .source = bytes});
}

void segment_reduce(struct segment *segment, struct data left, struct data right, MPI_Op op)
{
    add_step(segment,
             (struct pipeline_step){.action = REDUCE, .data = right, .source = left, .op = op});
}
