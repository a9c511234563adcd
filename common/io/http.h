/* An HTTP/2 connection whose streams are channels. */
#ifndef COMMON_IO_HTTP_H
#define COMMON_IO_HTTP_H

#include "common/io/channel.h"
#include "common/io/pacer.h"

struct http_handlers {
    /* Set by servers only. The stream belongs to the callee, who must not destroy the connection
     * from here. */
    void (*request)(void *context, struct channel *stream);
    /* The connection is of no more use, and the owner must destroy it. */
    void (*closed)(void *context, const char *why);
};

/* Take over `transport` as a server or, if there is no `request` handler, as a client. */
struct http *http_open(struct channel *transport, const struct http_handlers *handlers,
                       void *context);

/* Send bodies no faster than the path takes them, so that short ones do not wait behind long ones
 * in buffers that are out of our reach, such as ssh's. Any peer will do. */
void http_pace(struct http *http);

/* Leave out a stream whose writer has a pacer of its own: of two in a row, each would take the
 * other for a queue. Accepts a channel of any kind. */
void http_exempt_stream(struct channel *channel);

/* Count the stream's body against `cap`, which must outlive it. */
void http_cap_stream(struct channel *channel, struct rate_cap *cap);

/* Double each stream's receive window. A slow reader then costs twice the memory. */
void http_widen(struct http *http);

/* For a server whose client is trusted: let it have any number of requests open. */
void http_lift_request_limit(struct http *http);

/* Whether any stream holds output that it has yet to send. */
bool http_has_output(const struct http *http);

/* Destroy the connection. Its streams remain for their owners to destroy; those that had not
 * finished fail. Accepts nullptr. */
void http_destroy(struct http *http);

/* The same, but what the streams hold is sent first, as far as flow control allows. */
void http_close(struct http *http);

/* Start a request. Its body is the stream's output, until channel_end(); the response's body is
 * the input. */
struct channel *http_request(struct http *http, const char *method, const char *path);

/* For a server: the request's method and path. */
const char *http_method(const struct channel *stream);
const char *http_path(const struct channel *stream);

/* Start the response. Output is held until this is called. */
void http_respond(struct channel *channel, int status, const char *content_type);

/* The response's status, or 0 before it starts; the `readable` handler is told when it does. */
int http_status(const struct channel *stream);
const char *http_content_type(const struct channel *stream);

#endif
