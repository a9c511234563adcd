#include "launcher/site/stripe_dial.h"

#include "common/io/stripe.h"
#include "common/util/memory.h"
#include "common/util/units.h"

struct lane {
    struct stripe_dial *stripe_dial;
    struct psk_connect *call;
    struct channel *channel;
};

struct stripe_dial {
    struct lane lanes[STRIPE_DIAL_LANES];
    size_t answered;
    void (*made)(void *context, struct channel *stripe);
    void *context;
};

static void give_up(struct stripe_dial *stripe_dial)
{
    for (size_t i = 0; i < STRIPE_DIAL_LANES; i++) {
        psk_connect_cancel(stripe_dial->lanes[i].call);
        channel_destroy(stripe_dial->lanes[i].channel);
        stripe_dial->lanes[i] = (struct lane){0};
    }
}

static void hand_over(struct stripe_dial *stripe_dial)
{
    struct channel *stripe = stripe_open(stripe_dial->lanes[0].channel);

    for (size_t i = 1; i < STRIPE_DIAL_LANES; i++)
        stripe_add(stripe, stripe_dial->lanes[i].channel);
    for (size_t i = 0; i < STRIPE_DIAL_LANES; i++)
        stripe_dial->lanes[i].channel = NULL;
    stripe_dial->made(stripe_dial->context, stripe);
}

static void answered(void *context, struct channel *channel, UNUSED const char *why)
{
    struct lane *lane = context;
    struct stripe_dial *stripe_dial = lane->stripe_dial;

    lane->call = NULL;
    lane->channel = channel;
    if (!channel)
        give_up(stripe_dial);
    else if (++stripe_dial->answered == STRIPE_DIAL_LANES)
        hand_over(stripe_dial);
}

struct stripe_dial *stripe_dial_start(struct event_base *loop, struct psk_target target,
                                      void (*made)(void *context, struct channel *stripe),
                                      void *context)
{
    struct stripe_dial *stripe_dial = xcalloc(1, sizeof *stripe_dial);

    *stripe_dial = (struct stripe_dial){.made = made, .context = context};
    /* The index tells these lanes apart from those of an earlier try or an earlier coordinator. */
    target.caller.index = (unsigned)(uint64_t)(time_now() * 1e6) | 1;
    for (struct lane *lane = stripe_dial->lanes; lane < stripe_dial->lanes + STRIPE_DIAL_LANES;
         lane++)
        *lane = (struct lane){stripe_dial, psk_connect_start(loop, &target, answered, lane), NULL};
    return stripe_dial;
}

void stripe_dial_destroy(struct stripe_dial *stripe_dial)
{
    if (stripe_dial)
        give_up(stripe_dial);
    free(stripe_dial);
}
