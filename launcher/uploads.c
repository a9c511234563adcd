#include "launcher/uploads.h"

#include "common/frame.h"
#include "common/memory.h"
#include "common/rest.h"
#include "launcher/offers.h"
#include "transport/call.h"

/* One TCP connection carries a window each round trip, so large uploads get more. They use the
 * job's key, which also takes them straight to the manager. */
enum { LANE_COUNT = 3, LANES_WORTH_BYTES = 4 << 20, LANES_SILENT_TICKS = 8 };

struct lane {
    struct uploads *uploads;
    struct call *call;
    struct http *http;
    struct channel *stream;
};

struct listed_offer {
    struct offer offer;
    enum { UNWANTED, QUEUED, SENT } state;
    struct lane *lane; /* that it was sent on */
    bool counted;
};

struct uploads {
    struct run *run;
    unsigned site;
    const char *key;
    void (*failed)(void *context, const char *why);
    void *context;
    struct offers *offers;
    struct task *worker;

    struct listed_offer *list;
    size_t count, told;  /* the latter on the present request */
    size_t first_queued; /* none before it is */
    uint64_t bytes_left, *bytes_sent /* by sub-job */;

    struct lane main, extra[LANE_COUNT];
    bool has_called, has_failed;
    uint64_t activity, activity_at_tick;
    unsigned silent_ticks;
};

static void queue(struct uploads *uploads, size_t number)
{
    uploads->list[number].state = QUEUED;
    if (number < uploads->first_queued)
        uploads->first_queued = number;
}

static void close_lane(struct lane *lane)
{
    struct uploads *uploads = lane->uploads;

    for (size_t i = 0; lane->stream && i < uploads->count; i++)
        if (uploads->list[i].state == SENT && uploads->list[i].lane == lane)
            queue(uploads, i);
    call_cancel(lane->call);
    channel_destroy(lane->stream);
    http_destroy(lane->http);
    *lane = (struct lane){.uploads = uploads};
    task_soon(uploads->worker);
}

static void lane_closed(void *context, UNUSED const char *why)
{
    close_lane(context);
}

static void lane_progressed(void *context)
{
    struct lane *lane = context;

    if (lane->stream->failure || lane->stream->input_ended)
        close_lane(lane);
    else
        task_soon(lane->uploads->worker);
}

static void lane_connected(void *context, struct channel *wire, UNUSED const char *why)
{
    static const struct http_handlers on_connection = {NULL, lane_closed};
    static const struct channel_handlers on_stream = {lane_progressed, lane_progressed,
                                                      lane_progressed};
    struct lane *lane = context;
    const struct uploads *uploads = lane->uploads;

    lane->call = NULL;
    if (!wire)
        return;
    lane->http = http_open(wire, &on_connection, lane);
    lane->stream = rest_open(lane->http, "POST", "/v1/jobs/%s/inputs/lane",
                             plan_name_at(&uploads->run->plan, uploads->site).text);
    channel_watch(lane->stream, &on_stream, lane);
}

static void call_for_lanes(struct uploads *uploads)
{
    const struct plan *plan = &uploads->run->plan;
    struct call_target target = {plan->sites[uploads->site].host,
                                 plan->sites[uploads->site].port,
                                 {.role = PSK_LAUNCHER},
                                 uploads->key};

    if (uploads->has_called || uploads->bytes_left < LANES_WORTH_BYTES || !target.port)
        return;
    uploads->has_called = true;
    snprintf(target.caller.job, sizeof target.caller.job, "%s",
             plan_name_at(plan, uploads->site).text);
    for (struct lane *lane = uploads->extra; lane < uploads->extra + LANE_COUNT; lane++)
        lane->call = call_start(uploads->run->loop, &target, lane_connected, lane);
}

/* The first connection passes through two more processes at the site, so it is the last resort. */
static struct lane *find_free_lane(struct uploads *uploads)
{
    bool has_extra = false;

    for (struct lane *lane = uploads->extra; lane < uploads->extra + LANE_COUNT; lane++) {
        if (lane->stream && channel_has_room(lane->stream))
            return lane;
        has_extra |= lane->stream != NULL;
    }
    return !has_extra && channel_has_room(uploads->main.stream) ? &uploads->main : NULL;
}

static int send_pieces(struct uploads *uploads, struct error *err)
{
    for (struct lane *lane; uploads->first_queued < uploads->told; uploads->first_queued++) {
        struct listed_offer *listed = &uploads->list[uploads->first_queued];
        if (listed->state != QUEUED)
            continue;
        if (!(lane = find_free_lane(uploads)))
            break;
        ssize_t size = source_put_piece(listed->offer.source, listed->offer.piece,
                                        (uint32_t)uploads->first_queued, lane->stream->output, err);
        if (size < 0)
            return -1;
        uploads->bytes_sent[listed->offer.subjob] += listed->counted ? 0 : (uint64_t)size;
        *listed = (struct listed_offer){listed->offer, SENT, lane, true};
    }
    return 0;
}

static int list_offers(struct uploads *uploads, struct error *err)
{
    struct offer offer;
    int result;

    while ((result = offers_next(uploads->offers, &offer, err)) > 0)
        ARRAY_APPEND(uploads->list, uploads->count)->offer = offer;
    for (; uploads->main.stream && uploads->told < uploads->count; uploads->told++) {
        offer = uploads->list[uploads->told].offer;
        piece_put_step(uploads->main.stream->output, offer.type, offer.file, &offer.name);
    }
    return result;
}

static void work(void *context)
{
    struct uploads *uploads = context;
    struct error err;

    if (uploads->has_failed
        || (list_offers(uploads, &err) == 0
            && (!uploads->main.stream || send_pieces(uploads, &err) == 0)))
        return;
    uploads->has_failed = true;
    uploads->failed(uploads->context, err.text);
}

static void take_frame(struct uploads *uploads, struct frame frame)
{
    json_t *body = frame.size ? frame_take_json(uploads->main.stream, &frame) : NULL;
    struct listed_offer *listed =
        frame.number < uploads->told ? &uploads->list[frame.number] : NULL;

    if (frame.type == PIECE_LIBRARY) {
        offers_add_library(uploads->offers, frame.number, body);
    } else if (frame.type == PIECE_WANT && listed && listed->offer.type == PIECE_OFFER
               && listed->state == UNWANTED) {
        uploads->bytes_left += listed->offer.name.size;
        queue(uploads, frame.number);
    } else if (frame.type == PIECE_GOT && listed && listed->state != UNWANTED) {
        uploads->bytes_left -= listed->offer.name.size;
        listed->state = UNWANTED;
    }
    uploads->activity++;
    uploads->silent_ticks = 0;
    json_decref(body);
}

/* The site reports its own troubles, and a broken connection is made again. */
static void site_spoke(void *context)
{
    struct uploads *uploads = context;
    struct channel *stream = uploads->main.stream;
    struct frame frame;

    while (http_status(stream) == 200 && frame_take(stream, &frame))
        take_frame(uploads, frame);
    if (stream->failure || stream->input_ended) {
        uploads_stop(uploads);
        return;
    }
    call_for_lanes(uploads);
    task_soon(uploads->worker);
}

void uploads_connect(struct uploads *uploads, struct http *http, bool early)
{
    static const struct channel_handlers handlers = {site_spoke, site_spoke, site_spoke};

    uploads_stop(uploads);
    if (!offers_are_awaited(uploads->offers))
        return;
    uploads->main.stream = rest_open(http, "POST", "/v1/jobs/%s/inputs?early=%d",
                                     plan_name_at(&uploads->run->plan, uploads->site).text, early);
    channel_watch(uploads->main.stream, &handlers, uploads);
}

bool uploads_tick(struct uploads *uploads)
{
    uint64_t activity = uploads->activity + sources_activity(uploads->run->sources);
    bool moved = activity != uploads->activity_at_tick;

    uploads->activity_at_tick = activity;
    /* Nothing beats on the extra lanes, and on a slow link they only get in each other's way. */
    if (uploads->bytes_left && ++uploads->silent_ticks == LANES_SILENT_TICKS)
        for (size_t i = 0; i < LANE_COUNT; i++)
            close_lane(&uploads->extra[i]);
    return moved;
}

uint64_t uploads_bytes_sent(const struct uploads *uploads, size_t subjob)
{
    return uploads->bytes_sent[subjob];
}

uint64_t uploads_bytes_left(const struct uploads *uploads)
{
    return uploads->bytes_left;
}

void uploads_stop(struct uploads *uploads)
{
    if (!uploads->main.stream)
        return;
    for (size_t i = 0; i < LANE_COUNT; i++)
        close_lane(&uploads->extra[i]);
    channel_drop(&uploads->main.stream);
    for (size_t i = 0; i < uploads->count; i++)
        uploads->list[i].state = UNWANTED;
    uploads->told = uploads->first_queued = 0;
    uploads->bytes_left = 0;
    uploads->has_called = false;
}

struct uploads *uploads_create(struct run *run, unsigned site, const char *key,
                               void (*failed)(void *context, const char *why), void *context,
                               int *code, struct error *err)
{
    struct offers *offers = offers_create(run, site, code, err);

    if (!offers)
        return NULL;
    struct uploads *uploads = xcalloc(1, sizeof *uploads);
    *uploads = (struct uploads){.run = run,
                                .site = site,
                                .key = key,
                                .failed = failed,
                                .context = context,
                                .offers = offers,
                                .worker = task_create(run->loop, work, uploads),
                                .bytes_sent = xcalloc(run->plan.subjob_count, sizeof(uint64_t)),
                                .main = {.uploads = uploads}};
    for (size_t i = 0; i < LANE_COUNT; i++)
        uploads->extra[i].uploads = uploads;
    sources_notify(run->sources, uploads->worker);
    return uploads;
}

void uploads_destroy(struct uploads *uploads)
{
    if (!uploads)
        return;
    uploads_stop(uploads);
    offers_destroy(uploads->offers);
    task_destroy(uploads->worker);
    free(uploads->bytes_sent);
    free(uploads->list);
    free(uploads);
}
