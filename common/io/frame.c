#include "common/io/frame.h"

#include "common/util/json.h"

#include <arpa/inet.h>
#include <string.h>

void frame_encode(struct frame frame, void *header)
{
    uint32_t fields[] = {htonl(frame.type), htonl(frame.number), htonl(frame.size)};

    memcpy(header, fields, sizeof fields);
}

struct frame frame_decode(const void *header)
{
    uint32_t fields[3];

    memcpy(fields, header, sizeof fields);
    return (struct frame){ntohl(fields[0]), ntohl(fields[1]), ntohl(fields[2])};
}

void frame_put(struct evbuffer *output, struct frame frame, const void *body)
{
    char header[FRAME_HEADER_SIZE];

    frame_encode(frame, header);
    evbuffer_add(output, header, sizeof header);
    if (body)
        evbuffer_add(output, body, frame.size);
}

bool frame_peek_header(struct channel *channel, struct frame *frame)
{
    char header[FRAME_HEADER_SIZE];

    if (evbuffer_copyout(channel->input, header, sizeof header) != sizeof header)
        return false;
    *frame = frame_decode(header);
    if (frame->size > FRAME_BODY_MAX) {
        channel_fail(channel, "a message was larger than the protocol allows");
        return false;
    }
    return true;
}

bool frame_take_header(struct channel *channel, struct frame *frame)
{
    return frame_peek_header(channel, frame)
           && evbuffer_drain(channel->input, FRAME_HEADER_SIZE) == 0;
}

bool frame_peek(struct channel *channel, struct frame *frame)
{
    if (!frame_peek_header(channel, frame))
        return false;
    channel_expect(channel, FRAME_HEADER_SIZE + frame->size);
    return evbuffer_get_length(channel->input) >= FRAME_HEADER_SIZE + frame->size;
}

bool frame_take(struct channel *channel, struct frame *frame)
{
    return frame_peek(channel, frame) && evbuffer_drain(channel->input, FRAME_HEADER_SIZE) == 0;
}

void frame_put_json(struct evbuffer *output, uint32_t type, uint32_t number, json_t *body)
{
    char *text = json_print(body);

    frame_put(output, (struct frame){type, number, (uint32_t)strlen(text)}, text);
    free(text);
    json_decref(body);
}

json_t *frame_take_json(struct channel *channel, const struct frame *frame)
{
    const char *text = (const char *)evbuffer_pullup(channel->input, frame->size);
    json_t *body = text ? json_loadb(text, frame->size, 0, nullptr) : nullptr;

    evbuffer_drain(channel->input, frame->size);
    return body;
}
