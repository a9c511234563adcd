/* JSON requests, answers and routes over HTTP/2 streams. */
#ifndef COMMON_IO_REST_H
#define COMMON_IO_REST_H

#include "common/io/http.h"
#include "common/util/error.h"

#include <jansson.h>
#include <stdint.h>

enum { REST_BODY_MAX = CHANNEL_EXPECT_MAX - 1 };

/* Start a request on a path made as by printf. */
struct channel *rest_open(struct http *http, const char *method, const char *format, ...)
    PRINTF_LIKE(3);

/* Write `body` as all that this side sends, taking the reference to it. nullptr sends nothing. */
void rest_send(struct channel *stream, json_t *body);

/* For a client's `readable` handler. Returns 1 when an answer with a good status is complete; 0
 * while more is to come; -1 with `err` set to the server's reason, or to why the stream failed.
 * Unless `body` is nullptr, `*body` is set to the answer's JSON, if any, for the caller to release.
 */
int rest_take_answer(struct channel *stream, json_t **body, struct error *err);

/* The same for an answer that is a stream of bytes: returns 1 as soon as a good status has come. */
int rest_check_start(struct channel *stream, struct error *err);

/* Answer, taking the reference to `body`, and give the stream up. */
void rest_answer(struct channel *stream, int status, json_t *body);

/* The same with {"error": "..."}. */
void rest_refuse(struct channel *stream, int status, const char *format, ...) PRINTF_LIKE(3);

/* Start an answer that is a stream of bytes. */
void rest_accept(struct channel *stream);

struct rest_request {
    struct channel *stream; /* the handler's to answer and give up */
    const char *part;       /* what the route's "*" matched */
    json_t *body;           /* borrowed; for routes that take one */
};

struct rest_route {
    const char *method;
    const char *path; /* may hold one "*", which matches anything but "/" */
    bool takes_json;
    void (*handler)(void *context, const struct rest_request *request);
};

/* Give the stream to the first route that matches its method and `path`, once any JSON body has
 * arrived; refuse it if none does. `path` is the request's path, or a tail of it. `routes` ends
 * with an empty route. `context` must outlive the connection. */
void rest_dispatch(struct channel *stream, const char *path, const struct rest_route *routes,
                   void *context);

/* Whether rest_dispatch() would find a route. */
bool rest_has_route(const struct channel *stream, const char *path,
                    const struct rest_route *routes);

/* From now on, refuse requests whose JSON is larger than this, or than REST_BODY_MAX. */
void rest_limit_requests(size_t size);

/* The number after "NAME=" in the request's query, or 0. */
uint64_t rest_query_number(const struct channel *stream, const char *name);

#endif
