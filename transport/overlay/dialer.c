#include "transport/overlay/dialer.h"

#include "common/io/trunk.h"
#include "common/util/backoff.h"
#include "common/util/memory.h"

#include <sys/param.h>

/* The first dial waits a moment: no rank can use a link yet, and both sites are busy getting ready
 * to check in. */
static const double FIRST_DIAL_SECONDS = 0.01;
static const double HEAD_START_SECONDS = 0.25, PAUSE_MIN_SECONDS = 0.05, PAUSE_MAX_SECONDS = 2;

/* Each call costs the other site two processes for a moment. */
enum { CALLS_MAX = 12 };

/* Of this process. They share its descriptors. */
static size_t dialer_count;

struct dial_slot {
    struct dialer *dialer;
    struct psk_connect *call; /* nullptr while the slot is free */
};

struct dialer {
    struct event_base *loop;
    struct psk_target target;
    struct link *link;
    struct task *dial;
    struct dial_slot lines[CALLS_MAX];
    size_t busy_lines, width;
    bool eager, got_through;
    struct backoff backoff;
};

static void call_ended(void *context, struct channel *channel, const char *)
{
    struct dial_slot *line = context;
    struct dialer *dialer = line->dialer;

    line->call = nullptr;
    dialer->busy_lines--;
    if (channel) {
        dialer->got_through = true;
        backoff_reset(&dialer->backoff);
        link_add_stream(dialer->link, channel);
        return;
    }
    task_after(dialer->dial, backoff_next(&dialer->backoff));
}

static void dial_missing_streams(void *context)
{
    struct dialer *dialer = context;
    size_t streams = link_stream_count(dialer->link);
    size_t most = MAX(dialer->width, trunk_affordable_lanes(dialer_count));
    size_t wanted =
        streams && dialer->got_through ? MIN(link_wanted_streams(dialer->link), most) : 1;

    for (struct dial_slot *line = dialer->lines;
         streams + dialer->busy_lines < wanted && dialer->busy_lines < CALLS_MAX; line++) {
        if (line->call)
            continue;
        *line = (struct dial_slot){
            dialer, psk_connect_start(dialer->loop, &dialer->target, call_ended, line)};
        dialer->busy_lines++;
    }
}

void dialer_review(struct dialer *dialer)
{
    if (task_is_pending(dialer->dial))
        return;
    if (dialer->eager || dialer->got_through)
        task_soon(dialer->dial);
    else
        task_after(dialer->dial, HEAD_START_SECONDS);
}

struct dialer *dialer_create(struct event_base *loop, const struct psk_target *target,
                             struct link *link, bool eager, unsigned width)
{
    struct dialer *dialer = xcalloc(1, sizeof *dialer);

    *dialer = (struct dialer){.loop = loop,
                              .target = *target,
                              .link = link,
                              .eager = eager,
                              .backoff = BACKOFF_RETRY(PAUSE_MIN_SECONDS, PAUSE_MAX_SECONDS)};
    dialer->width = width;
    dialer_count++;
    dialer->target.host = xstrdup(target->host);
    dialer->dial = task_create(loop, dial_missing_streams, dialer);
    task_after(dialer->dial, eager ? FIRST_DIAL_SECONDS : HEAD_START_SECONDS);
    return dialer;
}

void dialer_destroy(struct dialer *dialer)
{
    if (!dialer)
        return;
    for (size_t i = 0; i < CALLS_MAX; i++)
        psk_connect_cancel(dialer->lines[i].call);
    task_destroy(dialer->dial);
    free((char *)dialer->target.host);
    dialer_count--;
    free(dialer);
}
