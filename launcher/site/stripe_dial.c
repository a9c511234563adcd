#include "launcher/site/stripe_dial.h"

#include "common/io/stripe.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <sys/param.h>

static const double REVIEW_SECONDS = 0.1;

struct lane {
    struct stripe_dial *stripe_dial;
    struct psk_connect *call;
    struct channel *channel;
};

struct stripe_dial {
    struct event_base *loop;
    struct psk_target target;
    struct lane lanes[STRIPE_DIAL_LANES];
    size_t calls, lanes_max;
    struct channel *stripe; /* once it is made */
    struct task *reviewer;
    void (*made)(void *context, struct channel *stripe);
    void *context;
};

static void give_up(struct stripe_dial *stripe_dial)
{
    for (size_t i = 0; i < STRIPE_DIAL_LANES; i++) {
        psk_connect_cancel(stripe_dial->lanes[i].call);
        channel_destroy(stripe_dial->lanes[i].channel);
        stripe_dial->lanes[i] = (struct lane){};
    }
}

static void hand_over(struct stripe_dial *stripe_dial)
{
    stripe_dial->stripe = stripe_open(stripe_dial->lanes[0].channel);
    for (size_t i = 1; i < STRIPE_DIAL_LANES; i++)
        stripe_add(stripe_dial->stripe, stripe_dial->lanes[i].channel);
    for (size_t i = 0; i < STRIPE_DIAL_LANES; i++)
        stripe_dial->lanes[i].channel = nullptr;
    task_after(stripe_dial->reviewer, REVIEW_SECONDS);
    stripe_dial->made(stripe_dial->context, stripe_dial->stripe);
}

static void answered(void *context, struct channel *channel, const char *)
{
    struct lane *lane = context;
    struct stripe_dial *stripe_dial = lane->stripe_dial;

    lane->call = nullptr;
    stripe_dial->calls--;
    if (stripe_dial->stripe) {
        if (channel)
            stripe_add(stripe_dial->stripe, channel);
        else
            stripe_dial->lanes_max -= MIN(stripe_dial->lanes_max, 1);
        return;
    }
    lane->channel = channel;
    if (!channel)
        give_up(stripe_dial);
    else if (!stripe_dial->calls)
        hand_over(stripe_dial);
}

static void dial_lanes(struct stripe_dial *stripe_dial, size_t count)
{
    for (size_t i = 0; i < STRIPE_DIAL_LANES && stripe_dial->calls < count; i++) {
        struct lane *lane = &stripe_dial->lanes[i];
        if (lane->call)
            continue;
        lane->stripe_dial = stripe_dial;
        lane->call = psk_connect_start(stripe_dial->loop, &stripe_dial->target, answered, lane);
        stripe_dial->calls++;
    }
}

static void review(void *context)
{
    struct stripe_dial *stripe_dial = context;

    dial_lanes(stripe_dial, stripe_missing_lanes(stripe_dial->stripe, stripe_dial->lanes_max));
    task_after(stripe_dial->reviewer, REVIEW_SECONDS);
}

struct stripe_dial *stripe_dial_start(struct event_base *loop, struct psk_target target,
                                      size_t lanes_max,
                                      void (*made)(void *context, struct channel *stripe),
                                      void *context)
{
    struct stripe_dial *stripe_dial = xcalloc(1, sizeof *stripe_dial);

    target.caller.role = PSK_WIDE;
    /* The index tells these lanes apart from those of an earlier try or an earlier coordinator. */
    target.caller.index = (unsigned)(uint64_t)(time_now() * 1e6) | 1;
    *stripe_dial = (struct stripe_dial){.loop = loop,
                                        .target = target,
                                        .lanes_max = lanes_max,
                                        .reviewer = task_create(loop, review, stripe_dial),
                                        .made = made,
                                        .context = context};
    dial_lanes(stripe_dial, STRIPE_DIAL_LANES);
    return stripe_dial;
}

void stripe_dial_destroy(struct stripe_dial *stripe_dial)
{
    if (!stripe_dial)
        return;
    give_up(stripe_dial);
    task_destroy(stripe_dial->reviewer);
    free(stripe_dial);
}
