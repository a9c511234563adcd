#include "launcher/staging/uploads.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/memory.h"
#include "launcher/staging/offers.h"

enum { BYTES_WORTH_WIDENING = 4 << 20 };

struct listed_offer {
    struct offer offer;
    enum { UNWANTED, QUEUED, SENT } state;
    bool counted;
};

struct uploads {
    const struct run *run;
    struct sources *sources;
    unsigned site;
    const struct uploads_handlers *handlers;
    void *context;
    struct offers *offers;
    struct task *worker;

    struct listed_offer *list;
    size_t count, told;  /* `told`: offers sent on the present request */
    size_t first_queued; /* no earlier offer is QUEUED */
    uint64_t bytes_left, *bytes_sent /* by sub-job */;

    struct channel *stream;
    bool has_failed;
    uint64_t activity, activity_at_tick;
};

static void queue(struct uploads *uploads, size_t number)
{
    uploads->list[number].state = QUEUED;
    if (number < uploads->first_queued)
        uploads->first_queued = number;
}

static int send_pieces(struct uploads *uploads, struct error *err)
{
    for (; uploads->first_queued < uploads->told; uploads->first_queued++) {
        struct listed_offer *listed = &uploads->list[uploads->first_queued];
        if (listed->state != QUEUED)
            continue;
        if (!channel_has_room(uploads->stream))
            break;
        ssize_t size =
            source_put_piece(listed->offer.source, listed->offer.piece,
                             (uint32_t)uploads->first_queued, uploads->stream->output, err);
        if (size < 0)
            return -1;
        uploads->bytes_sent[listed->offer.subjob] += listed->counted ? 0 : (uint64_t)size;
        *listed = (struct listed_offer){listed->offer, SENT, true};
    }
    return 0;
}

static int list_offers(struct uploads *uploads, struct error *err)
{
    struct offer offer;
    int result;

    while ((result = offers_next(uploads->offers, &offer, err)) > 0)
        ARRAY_APPEND(uploads->list, uploads->count)->offer = offer;
    for (; uploads->stream && uploads->told < uploads->count; uploads->told++) {
        offer = uploads->list[uploads->told].offer;
        piece_put_step(uploads->stream->output, offer.type, offer.file, &offer.name);
    }
    return result;
}

static void work(void *context)
{
    struct uploads *uploads = context;
    struct error err;

    if (uploads->has_failed
        || (list_offers(uploads, &err) == 0
            && (!uploads->stream || send_pieces(uploads, &err) == 0)))
        return;
    uploads->has_failed = true;
    uploads->handlers->failed(uploads->context, err.text);
}

static void take_frame(struct uploads *uploads, struct frame frame)
{
    json_t *body = frame.size ? frame_take_json(uploads->stream, &frame) : nullptr;
    struct listed_offer *listed =
        frame.number < uploads->told ? &uploads->list[frame.number] : nullptr;

    if (frame.type == PIECE_LIBRARY) {
        struct library_request request;
        /* A malformed request has no name, and is answered with PIECE_LACKING. */
        DECODE(library_request, body, &request, &(struct error){""});
        offers_add_library(uploads->offers, frame.number, &request);
        CLEAR(library_request, &request);
    } else if (frame.type == PIECE_WANT && listed && listed->offer.type == PIECE_OFFER
               && listed->state == UNWANTED) {
        uploads->bytes_left += listed->offer.name.size;
        queue(uploads, frame.number);
    } else if (frame.type == PIECE_GOT && listed && listed->state != UNWANTED) {
        uploads->bytes_left -= listed->offer.name.size;
        listed->state = UNWANTED;
    }
    uploads->activity++;
    json_decref(body);
}

/* The site reports its own troubles, and a broken connection is made again. */
static void site_spoke(void *context)
{
    struct uploads *uploads = context;
    struct channel *stream = uploads->stream;
    struct frame frame;

    while (http_status(stream) == 200 && frame_take(stream, &frame))
        take_frame(uploads, frame);
    if (stream->failure || stream->input_ended) {
        uploads_stop(uploads);
        return;
    }
    if (uploads->bytes_left >= BYTES_WORTH_WIDENING)
        uploads->handlers->flooded(uploads->context);
    task_soon(uploads->worker);
}

void uploads_connect(struct uploads *uploads, struct http *http, bool early)
{
    static const struct channel_handlers handlers = {site_spoke, site_spoke, site_spoke};

    uploads_stop(uploads);
    if (!offers_are_awaited(uploads->offers) && !uploads->run->state->release)
        return;
    uploads->stream = rest_open(http, "POST", "/v1/jobs/%s/inputs?early=%d",
                                plan_name_at(&uploads->run->plan, uploads->site).text, early);
    channel_watch(uploads->stream, &handlers, uploads);
}

bool uploads_tick(struct uploads *uploads)
{
    uint64_t activity = uploads->activity + sources_activity(uploads->sources);
    bool moved = activity != uploads->activity_at_tick;

    uploads->activity_at_tick = activity;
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
    if (!uploads->stream)
        return;
    channel_drop(&uploads->stream);
    for (size_t i = 0; i < uploads->count; i++)
        uploads->list[i].state = UNWANTED;
    uploads->told = uploads->first_queued = 0;
    uploads->bytes_left = 0;
}

struct uploads *uploads_create(const struct run *run, unsigned site, struct sources *sources,
                               const struct uploads_handlers *handlers, void *context, int *code,
                               struct error *err)
{
    struct offers *offers = offers_create(run, site, sources, code, err);

    if (!offers)
        return nullptr;
    struct uploads *uploads = xcalloc(1, sizeof *uploads);
    *uploads = (struct uploads){.run = run,
                                .sources = sources,
                                .site = site,
                                .handlers = handlers,
                                .context = context,
                                .offers = offers,
                                .worker = task_create(run->loop, work, uploads),
                                .bytes_sent = xcalloc(run->plan.subjob_count, sizeof(uint64_t))};
    sources_notify(sources, uploads->worker);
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
