#include "common/io/rest.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct rest_call {
    struct channel *stream;
    const struct rest_route *route;
    void *context;
    char *part;
};

static size_t request_limit = REST_BODY_MAX;

void rest_limit_requests(size_t size)
{
    request_limit = size < REST_BODY_MAX ? size : REST_BODY_MAX;
}

struct channel *rest_open(struct http *http, const char *method, const char *format, ...)
{
    char path[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    return http_request(http, method, path);
}

void rest_send(struct channel *stream, json_t *body)
{
    if (body) {
        char *text = json_print(body);
        evbuffer_add_printf(stream->output, "%s\n", text);
        free(text);
        json_decref(body);
    }
    channel_end(stream);
}

/* Returns 1 with `*body` set, 0 while more is to come, or -1. */
static int take_body(struct channel *stream, size_t limit, json_t **body, struct error *err)
{
    size_t size = evbuffer_get_length(stream->input);
    json_error_t why;

    if (size > limit)
        return error_set(err, "the message is larger than the limit of %s",
                         size_format(limit).text);
    if (!stream->input_ended)
        return stream->failure ? error_set(err, "%s", stream->failure) : 0;
    const char *text = size ? (const char *)evbuffer_pullup(stream->input, -1) : "";
    *body = json_loadb(text, size, JSON_REJECT_DUPLICATES, &why);
    evbuffer_drain(stream->input, size);
    return *body ? 1 : error_set(err, "the message is not JSON: %s", why.text);
}

static bool is_accepted(const struct channel *stream)
{
    return http_status(stream) >= 200 && http_status(stream) < 300;
}

int rest_check_start(struct channel *stream, struct error *err)
{
    return is_accepted(stream) ? 1 : rest_take_answer(stream, nullptr, err);
}

int rest_take_answer(struct channel *stream, json_t **body, struct error *err)
{
    json_t *taken = nullptr;
    int result = take_body(stream, REST_BODY_MAX, &taken, err);
    const char *reason = json_get_string(taken, "error");

    if (result > 0 && !is_accepted(stream))
        result = reason ? error_set(err, "%s", reason)
                        : error_set(err, "the answer was HTTP status %d", http_status(stream));
    if (body)
        *body = taken;
    else
        json_decref(taken);
    return result;
}

void rest_answer(struct channel *stream, int status, json_t *body)
{
    http_respond(stream, status, "application/json");
    rest_send(stream, body);
    channel_close(stream);
}

void rest_refuse(struct channel *stream, int status, const char *format, ...)
{
    struct error reason;

    error_format_rest(&reason, format);
    rest_answer(stream, status, json_pack("{so}", "error", json_text(reason.text)));
}

void rest_accept(struct channel *stream)
{
    http_respond(stream, 200, "application/octet-stream");
}

static void complete_call(struct rest_call *call, json_t *body)
{
    channel_watch(call->stream, nullptr, nullptr);
    call->route->handler(call->context, &(struct rest_request){call->stream, call->part, body});
}

static void collect_body(void *context)
{
    struct rest_call *call = context;
    struct error err;
    json_t *body = nullptr;
    bool too_large = evbuffer_get_length(call->stream->input) > request_limit;
    int result = take_body(call->stream, request_limit, &body, &err);

    if (result == 0)
        return;
    if (result > 0)
        complete_call(call, body);
    else
        rest_refuse(call->stream, too_large ? 413 : 400, "%s", err.text);
    json_decref(body);
    free(call->part);
    free(call);
}

/* Returns what "*" matched, to free, or nullptr if the path does not fit the pattern. */
static char *match_path(const char *pattern, const char *path)
{
    size_t before = strcspn(pattern, "*");

    if (strncmp(pattern, path, before) != 0)
        return nullptr;
    const char *part = path + before, *after = pattern[before] ? pattern + before + 1 : "";
    size_t length = pattern[before] ? strcspn(part, "/?") : 0;
    if (strcspn(part + length, "?") != strlen(after)
        || strncmp(part + length, after, strlen(after)) != 0)
        return nullptr;
    return xstrndup(part, length);
}

bool rest_has_route(const struct channel *stream, const char *path, const struct rest_route *routes)
{
    char *part = nullptr;

    for (; routes->method && !part; routes++)
        if (strcmp(routes->method, http_method(stream)) == 0)
            part = match_path(routes->path, path);
    bool found = part != nullptr;
    free(part);
    return found;
}

void rest_dispatch(struct channel *stream, const char *path, const struct rest_route *routes,
                   void *context)
{
    static const struct channel_handlers collector = {collect_body, nullptr, collect_body};

    for (const struct rest_route *route = routes; route->method; route++) {
        char *part =
            strcmp(route->method, http_method(stream)) ? nullptr : match_path(route->path, path);
        if (!part)
            continue;
        struct rest_call call = {stream, route, context, part};
        if (route->takes_json) {
            channel_watch(stream, &collector, memcpy(xcalloc(1, sizeof call), &call, sizeof call));
        } else {
            complete_call(&call, nullptr);
            free(part);
        }
        return;
    }
    rest_refuse(stream, 404, "gridrun %s has no %s %s here", PACKAGE_VERSION, http_method(stream),
                http_path(stream));
}

uint64_t rest_query_number(const struct channel *stream, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = strchr(http_path(stream), '?'); at; at = strchr(at + 1, '&'))
        if (strncmp(at + 1, name, length) == 0 && at[1 + length] == '=')
            return strtoull(at + 2 + length, nullptr, 10);
    return 0;
}
