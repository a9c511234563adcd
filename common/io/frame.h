/* Messages on a byte stream: a type, a number whose meaning the type gives, and a body. */
#ifndef COMMON_IO_FRAME_H
#define COMMON_IO_FRAME_H

#include "common/io/channel.h"

#include <jansson.h>
#include <stdint.h>

struct frame {
    uint32_t type, number, size;
};

/* The header holds the three fields of struct frame, most significant byte first. */
enum { FRAME_HEADER_SIZE = 12, FRAME_BODY_MAX = CHANNEL_EXPECT_MAX - FRAME_HEADER_SIZE };

void frame_encode(struct frame frame, void *header);
struct frame frame_decode(const void *header);

/* Append a whole frame. With a nullptr `body`, append the header alone; the caller adds the rest.
 */
void frame_put(struct evbuffer *output, struct frame frame, const void *body);

/* If a header is at the start of the input, describe it and return true, whether or not the body
 * has come. frame_take_header() also removes the header. A size over FRAME_BODY_MAX fails the
 * channel. */
bool frame_peek_header(struct channel *channel, struct frame *frame);
bool frame_take_header(struct channel *channel, struct frame *frame);

/* If a whole frame is at the start of the input, describe it and return true; nothing is taken. A
 * size over FRAME_BODY_MAX fails the channel. */
bool frame_peek(struct channel *channel, struct frame *frame);

/* The same, but the header is taken; the caller must then take the body. */
bool frame_take(struct channel *channel, struct frame *frame);

/* Append a frame whose body is JSON, taking the reference to it. */
void frame_put_json(struct evbuffer *output, uint32_t type, uint32_t number, json_t *body);

/* Remove the frame's body from the input and parse it. Returns nullptr if it is not JSON. */
json_t *frame_take_json(struct channel *channel, const struct frame *frame);

#endif
