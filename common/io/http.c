#include "common/io/http.h"

#include "common/util/memory.h"
#include "common/util/units.h"

#include <math.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    /* nghttp2 reopens a window only when half of it is used, so the window is twice the most that a
     * reader may wait for. */
    STREAM_WINDOW = 2 * CHANNEL_EXPECT_MAX,
    WIDE_STREAM_WINDOW = 2 * STREAM_WINDOW,
    /* Large, so that buffers pass from a stream to its transport whole, without a copy. */
    DATA_MAX = 256 << 10,
    DATA_HEADER_SIZE = 9,
    UNPACED_MAX = 1 << 10,
    PINGS_MAX = 200, /* a peer may take many more for an attack */
    STREAM_MAX = 128,
    PATH_MAX_LENGTH = 8192,
};

/* A ping follows each paced piece of a body. The peer sends it back unread. */
struct ping {
    uint32_t microseconds, bytes;
};

struct http_stream {
    struct channel channel;
    struct http *http; /* nullptr once the stream is closed or the connection is gone */
    int32_t id;
    char *method, *path, *content_type;
    int status;
    struct rate_cap *cap; /* may be nullptr */
    double capped_until;
    bool is_exempt; /* from pacing */
    bool owned;     /* false for a request that the server's handler has not been given yet */
    struct http_stream *prev, *next;
};

struct http {
    nghttp2_session *session;
    struct channel *transport;
    const struct http_handlers *handlers;
    void *context;
    struct task *sender;
    bool wrote_body;
    struct pacer *pacer; /* nullptr unless it is paced */
    struct task *pacer_timer, *cap_timer;
    unsigned pings;
    bool is_held, is_flushing;
    struct http_stream *streams;
    struct http_stream **arrived; /* requests whose headers are complete */
    size_t arrived_count;
};

static struct http_stream *find_stream(const struct http *http, int32_t id)
{
    return nghttp2_session_get_stream_user_data(http->session, id);
}

static void detach(struct http_stream *stream)
{
    DL_DELETE(stream->http->streams, stream);
    nghttp2_session_set_stream_user_data(stream->http->session, stream->id, nullptr);
    stream->http = nullptr;
}

static void resume_stream(struct channel *channel)
{
    struct http_stream *stream = (struct http_stream *)channel;

    if (!stream->http)
        return;
    nghttp2_session_resume_data(stream->http->session, stream->id);
    task_soon(stream->http->sender);
}

static void reopen_window(struct channel *channel, size_t size)
{
    struct http_stream *stream = (struct http_stream *)channel;

    if (!stream->http || !size)
        return;
    nghttp2_session_consume_stream(stream->http->session, stream->id, size);
    task_soon(stream->http->sender);
}

static void send_frames(struct http *http, bool past_room);

static void release_stream(struct channel *channel)
{
    struct http_stream *stream = (struct http_stream *)channel;

    /* The stream's last output must not be lost just because other streams have filled the
     * connection. */
    if (stream->http && evbuffer_get_length(channel->output)
        && (!channel_has_room(stream->http->transport) || stream->http->pacer || stream->cap)) {
        nghttp2_session_resume_data(stream->http->session, stream->id);
        send_frames(stream->http, true);
    }
    struct http *http = stream->http;

    if (http) {
        bool complete = http->handlers->request && channel->end_sent;
        nghttp2_submit_rst_stream(http->session, 0, stream->id,
                                  complete ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
        task_soon(http->sender);
        detach(stream);
    }
    free(stream->method);
    free(stream->path);
    free(stream->content_type);
}

static const struct channel_kind stream_kind = {resume_stream, reopen_window, release_stream};

static struct http_stream *create_stream(struct http *http)
{
    struct http_stream *stream = xcalloc(1, sizeof *stream);

    channel_init(&stream->channel, http->transport->loop, &stream_kind);
    stream->http = http;
    DL_APPEND(http->streams, stream);
    return stream;
}

/* The connection has finished with the stream, which fails with `why` if it is incomplete. */
static void retire(struct http_stream *stream, const char *why)
{
    detach(stream);
    if (!stream->owned)
        channel_destroy(&stream->channel);
    else if (!stream->channel.input_ended || !stream->channel.end_sent)
        channel_fail(&stream->channel, why);
}

static ssize_t limit_body(nghttp2_session *, uint8_t, int32_t, int32_t, int32_t, uint32_t, void *)
{
    return DATA_MAX; /* nghttp2 caps this at both windows and frame_max */
}

static bool is_paced(const struct http_stream *stream, size_t size)
{
    const struct http *http = stream->http;

    return http->pacer && !stream->is_exempt && !http->is_flushing && size > UNPACED_MAX
           && !pacer_is_needless(pacer_round_trip(http->pacer));
}

/* Returns 0 if the piece must wait. */
static size_t allow_piece(struct http *http)
{
    double wait = 0;
    size_t size =
        http->pings < PINGS_MAX ? pacer_allowance(http->pacer, time_monotonic(), &wait) : 0;

    http->is_held |= size == 0;
    if (wait > 0)
        task_after(http->pacer_timer, wait);
    return size;
}

static void resume_streams(void *context)
{
    struct http *http = context;
    struct http_stream *stream;

    http->is_held = false;
    DL_FOREACH (http->streams, stream)
        resume_stream(&stream->channel);
}

static uint32_t microseconds_of(double seconds)
{
    return (uint32_t)(uint64_t)(seconds * 1e6);
}

static void send_ping(struct http *http, size_t bytes)
{
    double now = time_monotonic();
    struct ping ping = {microseconds_of(now), (uint32_t)bytes};

    nghttp2_submit_ping(http->session, 0, (const uint8_t *)&ping);
    pacer_sent(http->pacer, now, bytes);
    http->pings++;
}

static void accept_ping(struct http *http, const nghttp2_ping *frame)
{
    double now = time_monotonic();
    struct ping ping;

    if (!(frame->hd.flags & NGHTTP2_FLAG_ACK) || !http->pings)
        return;
    memcpy(&ping, frame->opaque_data, sizeof ping);
    double sent_at = now - (microseconds_of(now) - ping.microseconds) / 1e6;
    pacer_delivered(http->pacer, now, (struct pacer_echo){ping.bytes, sent_at, now, INFINITY});
    http->pings--;
    if (http->is_held)
        resume_streams(http);
}

void http_pace(struct http *http)
{
    http->pacer = pacer_create(nullptr);
}

void http_exempt_stream(struct channel *channel)
{
    if (channel->kind == &stream_kind)
        ((struct http_stream *)channel)->is_exempt = true;
}

void http_cap_stream(struct channel *channel, struct rate_cap *cap)
{
    ((struct http_stream *)channel)->cap = cap;
}

/* How much of `size` the stream's cap lets go now. */
static size_t fit_to_cap(const struct http_stream *stream, size_t size)
{
    if (!stream->cap || stream->http->is_flushing)
        return size;
    double wait = stream->capped_until - time_monotonic();
    if (wait <= 0)
        return rate_cap_fit(stream->cap, size);
    task_after(stream->http->cap_timer, wait);
    return 0;
}

static ssize_t measure_body(nghttp2_session *session, int32_t id, uint8_t *, size_t room,
                            uint32_t *flags, nghttp2_data_source *, void *context)
{
    struct http *http = context;
    const struct http_stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (!stream)
        return NGHTTP2_ERR_DEFERRED;
    size_t size = evbuffer_get_length(stream->channel.output);
    size_t allowed = is_paced(stream, size) ? allow_piece(http) : http->transport->output_limit;
    allowed = size ? fit_to_cap(stream, allowed) : allowed;
    room = MIN(room, allowed);
    bool is_last = stream->channel.output_ended && size <= room;
    if (!allowed || (!size && !is_last))
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (is_last ? NGHTTP2_DATA_FLAG_EOF : 0);
    return (ssize_t)MIN(size, room);
}

/* nghttp2 calls this right after measure_body(). */
static int write_body(nghttp2_session *, nghttp2_frame *frame, const uint8_t *header, size_t size,
                      nghttp2_data_source *, void *context)
{
    struct http *http = context;
    struct http_stream *stream = find_stream(http, frame->hd.stream_id);
    struct channel *channel = &stream->channel;

    if (stream->cap)
        stream->capped_until = rate_cap_book(stream->cap, time_monotonic(), size);
    evbuffer_add(http->transport->output, header, DATA_HEADER_SIZE);
    evbuffer_remove_buffer(channel->output, http->transport->output, size);
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        channel->end_sent = true;
        channel_notify(channel, CHANNEL_WRITABLE);
    }
    if (is_paced(stream, size))
        send_ping(http, size);
    http->wrote_body = true;
    return NGHTTP2_ERR_PAUSE; /* so that send_frames() checks for room again */
}

static const nghttp2_data_provider body_provider = {.read_callback = measure_body};

static int begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct http_stream *stream = create_stream(context);
    stream->id = frame->hd.stream_id;
    return nghttp2_session_set_stream_user_data(session, stream->id, stream);
}

static int read_header(nghttp2_session *, const nghttp2_frame *frame, const uint8_t *raw_name,
                       size_t, const uint8_t *raw_value, size_t value_length, uint8_t,
                       void *context)
{
    struct http_stream *stream = find_stream(context, frame->hd.stream_id);
    const char *name = (const char *)raw_name, *value = (const char *)raw_value;

    if (!stream)
        return 0;
    char **kept = !strcmp(name, ":method")        ? &stream->method
                  : !strcmp(name, ":path")        ? &stream->path
                  : !strcmp(name, "content-type") ? &stream->content_type
                                                  : nullptr;
    if (kept && value_length > PATH_MAX_LENGTH)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (kept && !*kept)
        *kept = xstrdup(value);
    if (!strcmp(name, ":status") && value[0] != '1')
        stream->status = (int)strtol(value, nullptr, 10);
    return 0;
}

static int read_frame(nghttp2_session *, const nghttp2_frame *frame, void *context)
{
    struct http *http = context;
    struct http_stream *stream = find_stream(http, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_PING)
        accept_ping(http, &frame->ping);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!stream->owned) {
        if (!stream->path) /* CONNECT has none */
            stream->path = xstrdup("");
        stream->owned = true;
        *ARRAY_APPEND(http->arrived, http->arrived_count) = stream;
    }
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        stream->channel.input_ended = true;
    channel_notify(&stream->channel, CHANNEL_READABLE);
    return 0;
}

static int read_data(nghttp2_session *session, uint8_t, int32_t id, const uint8_t *data,
                     size_t size, void *context)
{
    struct http_stream *stream = find_stream(context, id);

    /* Flow control is by stream only, so one stalled stream never stalls the others. */
    nghttp2_session_consume_connection(session, size);
    if (stream)
        evbuffer_add(stream->channel.input, data, size);
    return 0;
}

static int stream_closed(nghttp2_session *, int32_t id, uint32_t, void *context)
{
    struct http_stream *stream = find_stream(context, id);

    if (stream)
        retire(stream, "the other side gave the request up");
    return 0;
}

static void send_frames(struct http *http, bool past_room)
{
    http->is_flushing = past_room;
    while (past_room || channel_has_room(http->transport)) {
        const uint8_t *data;
        http->wrote_body = false;
        ssize_t size = nghttp2_session_mem_send(http->session, &data);
        if (size < 0)
            channel_fail(http->transport, nghttp2_strerror((int)size));
        if (size > 0)
            evbuffer_add(http->transport->output, data, (size_t)size);
        else if (size < 0 || !http->wrote_body)
            break;
    }
}

static void send_pending(void *context)
{
    struct http *http = context;

    send_frames(http, false);
    if (!nghttp2_session_want_read(http->session) && !nghttp2_session_want_write(http->session))
        channel_end(http->transport);
}

static void hand_over_requests(struct http *http)
{
    for (size_t i = 0; i < http->arrived_count; i++)
        http->handlers->request(http->context, &http->arrived[i]->channel);
    http->arrived_count = 0;
}

static void receive(void *context)
{
    struct http *http = context;
    struct evbuffer *input = http->transport->input;
    size_t size;

    while ((size = evbuffer_get_contiguous_space(input)) > 0) {
        ssize_t used =
            nghttp2_session_mem_recv(http->session, evbuffer_pullup(input, (ssize_t)size), size);
        evbuffer_drain(input, size);
        if (used < 0) {
            channel_fail(http->transport, "the other side does not speak HTTP/2");
            break;
        }
    }
    hand_over_requests(http);
    task_soon(http->sender);
    if (http->transport->input_ended)
        channel_fail(http->transport, "the connection was closed");
}

static void transport_failed(void *context)
{
    struct http *http = context;

    http->handlers->closed(http->context, http->transport->failure);
}

static void create_session(struct http *http)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAM_MAX},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, DATA_MAX},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_session_callbacks *callbacks = nullptr;
    nghttp2_option *option = nullptr;

    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_option_new(&option);
    nghttp2_session_callbacks_set_on_begin_headers_callback(xcheck(callbacks), begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, read_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, read_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, read_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
    nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks, limit_body);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, write_body);
    nghttp2_option_set_no_auto_window_update(xcheck(option), 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    if (http->handlers->request)
        nghttp2_session_server_new2(&http->session, callbacks, http, option);
    else
        nghttp2_session_client_new2(&http->session, callbacks, http, option);
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(xcheck(http->session), 0, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(http->session, 0, 0, 4 * STREAM_WINDOW);
}

struct http *http_open(struct channel *transport, const struct http_handlers *handlers,
                       void *context)
{
    static const struct channel_handlers watcher = {receive, send_pending, transport_failed};
    struct http *http = xcalloc(1, sizeof *http);

    *http = (struct http){.transport = transport, .handlers = handlers, .context = context};
    http->sender = task_create(transport->loop, send_pending, http);
    http->pacer_timer = task_create(transport->loop, resume_streams, http);
    http->cap_timer = task_create(transport->loop, resume_streams, http);
    create_session(http);
    channel_watch(transport, &watcher, http);
    return http;
}

void http_widen(struct http *http)
{
    const nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                           WIDE_STREAM_WINDOW};

    nghttp2_submit_settings(http->session, 0, &window, 1);
}

void http_lift_request_limit(struct http *http)
{
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, INT32_MAX};

    nghttp2_submit_settings(http->session, 0, &limit, 1);
}

bool http_has_output(const struct http *http)
{
    const struct http_stream *stream;

    DL_FOREACH (http->streams, stream)
        if (evbuffer_get_length(stream->channel.output))
            return true;
    return false;
}

/* Free the connection, and return its transport, still open. */
static struct channel *dismantle(struct http *http)
{
    struct channel *transport = http->transport;
    struct http_stream *stream, *following;

    DL_FOREACH_SAFE (http->streams, stream, following)
        retire(stream, transport->failure ? transport->failure : "the connection was closed");
    nghttp2_session_del(http->session);
    task_destroy(http->sender);
    task_destroy(http->pacer_timer);
    task_destroy(http->cap_timer);
    pacer_destroy(http->pacer);
    free(http->arrived);
    free(http);
    return transport;
}

void http_destroy(struct http *http)
{
    if (http)
        channel_destroy(dismantle(http));
}

void http_close(struct http *http)
{
    struct http_stream *stream;

    if (!http)
        return;
    DL_FOREACH (http->streams, stream)
        nghttp2_session_resume_data(http->session, stream->id);
    send_frames(http, true);
    channel_close(dismantle(http));
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

struct channel *http_request(struct http *http, const char *method, const char *path)
{
    const nghttp2_nv headers[] = {header(":method", method), header(":scheme", "https"),
                                  header(":authority", "gridrun"), header(":path", path)};
    struct http_stream *stream = create_stream(http);

    stream->owned = true;
    stream->id = nghttp2_submit_request(http->session, nullptr, headers, COUNT_OF(headers),
                                        &body_provider, stream);
    if (stream->id < 0)
        retire(stream, nghttp2_strerror(stream->id));
    task_soon(http->sender);
    return &stream->channel;
}

void http_respond(struct channel *channel, int status, const char *content_type)
{
    struct http_stream *stream = (struct http_stream *)channel;
    char digits[16];

    stream->status = status;
    if (!stream->http)
        return;
    snprintf(digits, sizeof digits, "%d", status);
    const nghttp2_nv headers[] = {header(":status", digits), header("content-type", content_type)};
    nghttp2_submit_response(stream->http->session, stream->id, headers, COUNT_OF(headers),
                            &body_provider);
    task_soon(stream->http->sender);
}

const char *http_method(const struct channel *stream)
{
    return ((const struct http_stream *)stream)->method;
}

const char *http_path(const struct channel *stream)
{
    return ((const struct http_stream *)stream)->path;
}

int http_status(const struct channel *stream)
{
    return ((const struct http_stream *)stream)->status;
}

const char *http_content_type(const struct channel *stream)
{
    const char *type = ((const struct http_stream *)stream)->content_type;

    return type ? type : "application/octet-stream";
}
