/* Runs one collective operation on one rank, as a series of segments.
 *
 * A segment is a short program of transfers and local steps that handles a bounded part of the
 * data. Its steps start in order, and several segments run at a time: so a large buffer streams
 * through all stages at once, in bounded memory. */
#ifndef TRANSPORT_RANK_COLLECTIVES_PIPELINE_H
#define TRANSPORT_RANK_COLLECTIVES_PIPELINE_H

#include "transport/rank/collectives/private_comm.h"

struct segment {
    int lane;
    struct pipeline_step *steps;
    size_t count, capacity;
    size_t started;  /* steps before this one have begun */
    size_t finished; /* and those before this one have ended */
    struct scratch *scratch;
    size_t scratch_bytes;
};

/* Set `channel` and zero the rest. */
struct pipeline {
    struct private_comm channel;
    struct segment window[CHANNEL_LANES];
    size_t opened, retired;
    size_t first_lane;
    uint32_t wan_rate; /* see wan_rate.h; 0 unless this operation has spread one */
    int error; /* the first error; later sends are empty, which tells the ranks downstream */
};

/* Set the earlier segments going, wait until there is room, and return an empty segment, to be
 * filled before the next call. Segments that exchange messages have the same `number`. Those that
 * share a number on one rank must start all their transfers before they wait. */
struct segment *pipeline_open(struct pipeline *pipeline, size_t number);

/* The same for a segment that goes before number 0. */
struct segment *pipeline_open_preface(struct pipeline *pipeline);

/* Start every step that can start, without waiting. */
void pipeline_start(struct pipeline *pipeline);

/* Run until `segment`, which was opened lately, has ended. */
void pipeline_await(struct pipeline *pipeline, const struct segment *segment);

/* Copy at once, or record the error if `from` does not fit. */
void pipeline_copy(struct pipeline *pipeline, struct data to, struct data from);

/* Run all segments to their end. Returns MPI_SUCCESS, or an error that has been given to the
 * communicator's error handler. */
int pipeline_finish(struct pipeline *pipeline);

/* Room for data of the type and count of `like`, which lasts as long as the segment. */
struct data segment_scratch(struct segment *segment, struct data like);

/* Each of the following adds a step. Transfers go on until the next wait, or the segment's end. */
void segment_send(struct segment *segment, int peer, struct data data);
void segment_receive(struct segment *segment, int peer, struct data data);

/* Accepts a shorter message, and stores its length in `size` unless that is nullptr. */
void segment_receive_up_to(struct segment *segment, int peer, struct data data, size_t *size);

void segment_wait(struct segment *segment);

/* As segment_wait(), but also waits until all earlier segments have ended. */
void segment_wait_turn(struct segment *segment);

void segment_copy(struct segment *segment, struct data to, struct data from);
void segment_write(struct segment *segment, struct stream *to, struct data bytes);

/* right = left `op` right */
void segment_reduce(struct segment *segment, struct data left, struct data right, MPI_Op op);

#endif
