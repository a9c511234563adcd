#include "launcher/widening.h"

#include "common/braid.h"
#include "common/memory.h"
#include "common/units.h"

struct strand {
    struct widening *widening;
    struct call *call;
    struct channel *wire;
};

struct widening {
    struct strand strands[WIDENING_STRANDS];
    size_t answered;
    void (*made)(void *context, struct channel *braid);
    void *context;
};

static void give_up(struct widening *widening)
{
    for (size_t i = 0; i < WIDENING_STRANDS; i++) {
        call_cancel(widening->strands[i].call);
        channel_destroy(widening->strands[i].wire);
        widening->strands[i] = (struct strand){0};
    }
}

static void hand_over(struct widening *widening)
{
    struct channel *braid = braid_open(widening->strands[0].wire);

    for (size_t i = 1; i < WIDENING_STRANDS; i++)
        braid_add(braid, widening->strands[i].wire);
    for (size_t i = 0; i < WIDENING_STRANDS; i++)
        widening->strands[i].wire = NULL;
    widening->made(widening->context, braid);
}

static void answered(void *context, struct channel *wire, UNUSED const char *why)
{
    struct strand *strand = context;
    struct widening *widening = strand->widening;

    strand->call = NULL;
    strand->wire = wire;
    if (!wire)
        give_up(widening);
    else if (++widening->answered == WIDENING_STRANDS)
        hand_over(widening);
}

struct widening *widening_start(struct event_base *loop, struct call_target target,
                                void (*made)(void *context, struct channel *braid), void *context)
{
    struct widening *widening = xcalloc(1, sizeof *widening);

    *widening = (struct widening){.made = made, .context = context};
    /* Tells these calls from those of an earlier attempt, or an earlier coordinator. */
    target.caller.index = (unsigned)(uint64_t)(time_now() * 1e6) | 1;
    for (struct strand *strand = widening->strands; strand < widening->strands + WIDENING_STRANDS;
         strand++)
        *strand = (struct strand){widening, call_start(loop, &target, answered, strand), NULL};
    return widening;
}

void widening_destroy(struct widening *widening)
{
    if (widening)
        give_up(widening);
    free(widening);
}
