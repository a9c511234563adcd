#include "transport/rank/collectives/pattern.h"

#include "transport/rank/heap.h"

#include <sys/param.h>

enum { NOBODY = -1 };

/* A member, and the range of members that are reached through it. */
struct branch {
    int member, low, high;
};

/* One member's place in a tree whose branches are ranges. Children come nearest first. */
struct tree_position {
    int parent;
    int child_count;
    struct branch children[sizeof(int) * 8];
};

static void add_child(struct tree_position *node, int member, int low, int high)
{
    if (low < high)
        node->children[node->child_count++] = (struct branch){member, low, high};
}

static struct tree_position ring_node(int size, int root, int me)
{
    struct tree_position node = {.parent = me == root ? NOBODY : me < root ? me + 1 : me - 1};

    if (me <= root)
        add_child(&node, me - 1, 0, me);
    if (me >= root)
        add_child(&node, me + 1, me + 1, size);
    return node;
}

/* The member that represents the aligned block of `width` members at `low`. */
static int speaker(int low, int width, int root)
{
    return low <= root && root < low + width ? root : low;
}

static struct tree_position binomial_node(int size, int root, int me)
{
    struct tree_position node = {.parent = NOBODY};

    for (int width = 1; width < size && node.parent == NOBODY; width *= 2) {
        int sibling = (me & -width) ^ width;
        int chief = speaker(me & -(2 * width), 2 * width, root);
        if (chief == me)
            add_child(&node, sibling, sibling, MIN(sibling + width, size));
        else
            node.parent = chief;
    }
    return node;
}

static struct tree_position find_node(enum shape shape, int size, int root, int me)
{
    if (shape == SHAPE_DIRECT)
        return (struct tree_position){.parent = me == root ? NOBODY : root};
    return shape == SHAPE_RING ? ring_node(size, root, me) : binomial_node(size, root, me);
}

/* The member `distance` places on, round the team. */
static int member_after(const struct team *team, int member, int distance)
{
    return (member + distance + team->size) % team->size;
}

static void send_to_all(struct segment *segment, const struct team *team, struct data data)
{
    for (int distance = 1; distance < team->size; distance++)
        segment_send(segment, team_rank(team, member_after(team, team->me, distance)), data);
}

void pattern_spread(struct segment *segment, const struct team *team, enum shape shape,
                    struct data data)
{
    /* Order does not matter here, so a ring can start at its root and run in one direction only. */
    int shift = shape == SHAPE_RING ? team->root : 0;
    struct tree_position node =
        find_node(shape, team->size, team->root - shift, member_after(team, team->me, -shift));

    if (node.parent != NOBODY) {
        segment_receive(segment, team_rank(team, member_after(team, node.parent, shift)), data);
        segment_wait(segment);
    } else if (shape == SHAPE_DIRECT) {
        send_to_all(segment, team, data);
    }
    for (int i = node.child_count - 1; i >= 0; i--) {
        int child = member_after(team, node.children[i].member, shift);
        segment_send(segment, team_rank(team, child), data);
    }
}

void pattern_spread_by_turns(struct segment *segment, const struct team *team, size_t turn,
                             struct data data)
{
    int deputy = member_after(team, team->root, 1 + (int)(turn % (size_t)(team->size - 1)));

    if (team->me == team->root) {
        segment_send(segment, team_rank(team, deputy), data);
        return;
    }
    segment_receive(segment, team_rank(team, team->me == deputy ? team->root : deputy), data);
    segment_wait(segment);
    for (int distance = 1; team->me == deputy && distance < team->size; distance++) {
        int member = member_after(team, deputy, distance);
        if (member != team->root)
            segment_send(segment, team_rank(team, member), data);
    }
}

static struct part receive_part(struct contribution *contribution, const struct team *team,
                                struct branch from)
{
    struct part part = contribution_room(contribution, team, from.low, from.high);

    segment_receive(contribution->segment, team_rank(team, from.member), part.data);
    return part;
}

/* Start to receive the parts of the first `count` members. Returns an array to free. */
static struct part *receive_parts(struct contribution *contribution, const struct team *team,
                                  int count)
{
    struct part *parts = heap_zeroed(count, sizeof *parts);

    for (int i = 0; i < count; i++) {
        parts[i] = i == team->me ? contribution->held
                                 : receive_part(contribution, team, (struct branch){i, i, i + 1});
    }
    return parts;
}

static struct part merge_pairwise(const struct contribution *contribution, struct part *parts,
                                  int count)
{
    for (int width = 1; width < count; width *= 2) {
        for (int i = 0; i + width < count; i += 2 * width)
            parts[i] = contribution_merge(contribution, parts[i], parts[i + width]);
    }
    return parts[0];
}

static void merge_directly(struct contribution *contribution, const struct team *team, bool share)
{
    struct part *parts = receive_parts(contribution, team, team->size);

    if (share)
        send_to_all(contribution->segment, team, contribution->held.data);
    segment_wait(contribution->segment);
    contribution->held = merge_pairwise(contribution, parts, team->size);
    free(parts);
}

static void absorb(struct contribution *contribution, struct part part, bool from_left)
{
    contribution->held = from_left ? contribution_merge(contribution, part, contribution->held)
                                   : contribution_merge(contribution, contribution->held, part);
}

void pattern_collect(struct contribution *contribution, const struct team *team, enum shape shape)
{
    struct tree_position node = find_node(shape, team->size, team->root, team->me);
    struct part parts[sizeof node.children / sizeof *node.children];

    if (shape == SHAPE_DIRECT && node.parent == NOBODY) {
        merge_directly(contribution, team, false);
        return;
    }
    for (int i = 0; i < node.child_count; i++)
        parts[i] = receive_part(contribution, team, node.children[i]);
    segment_wait(contribution->segment);
    for (int i = 0; i < node.child_count; i++)
        absorb(contribution, parts[i], node.children[i].member < team->me);
    if (node.parent != NOBODY) {
        segment_send(contribution->segment, team_rank(team, node.parent), contribution->held.data);
        segment_wait(contribution->segment);
    }
}

static bool is_empty(struct part part)
{
    return !part.data.element;
}

static struct part prepend(const struct contribution *contribution, struct part left,
                           struct part prefix)
{
    return is_empty(prefix) ? left : contribution_merge(contribution, left, prefix);
}

/* The last block of a level may be short. Its members then serve several partners each, so that
 * a team of any size takes no more steps than the next power of two. */
static void exchange_by_doubling(struct contribution *contribution, const struct team *team,
                                 struct part *prefix)
{
    for (int width = 1; width < team->size; width *= 2) {
        int low = team->me & -width, sibling = low ^ width, offset = team->me - low;
        if (sibling >= team->size)
            continue;
        int own_size = MIN(width, team->size - low), its_size = MIN(width, team->size - sibling);
        struct branch from = {sibling + offset % its_size, sibling, sibling + its_size};
        struct part part = receive_part(contribution, team, from);
        for (int partner = offset; partner < its_size; partner += own_size)
            segment_send(contribution->segment, team_rank(team, sibling + partner),
                         contribution->held.data);
        segment_wait(contribution->segment);
        absorb(contribution, part, sibling < low);
        if (prefix && sibling < low)
            *prefix = prepend(contribution, part, *prefix);
    }
}

/* The parts of `count` members from `low` on, in two pieces if they wrap round the team's end. */
static void transfer_range(struct contribution *contribution, const struct team *team, int peer,
                           int low, int count, void (*transfer)(struct segment *, int, struct data))
{
    int high = MIN(low + count, team->size);
    struct data wrapped = contribution_room(contribution, team, 0, low + count - high).data;

    transfer(contribution->segment, team_rank(team, peer),
             contribution_room(contribution, team, low, high).data);
    if (wrapped.count)
        transfer(contribution->segment, team_rank(team, peer), wrapped);
}

static void exchange_by_dissemination(struct contribution *contribution, const struct team *team)
{
    for (int distance = 1; distance < team->size; distance *= 2) {
        int count = MIN(distance, team->size - distance);
        int from = member_after(team, team->me, distance);
        transfer_range(contribution, team, from, from, count, segment_receive);
        transfer_range(contribution, team, member_after(team, team->me, -distance), team->me, count,
                       segment_send);
        segment_wait(contribution->segment);
    }
    contribution->held = contribution_room(contribution, team, 0, team->size);
}

void pattern_exchange(struct contribution *contribution, const struct team *team, enum shape shape)
{
    if (shape == SHAPE_DOUBLING)
        exchange_by_doubling(contribution, team, nullptr);
    else if (shape == SHAPE_DISSEMINATION)
        exchange_by_dissemination(contribution, team);
    else
        merge_directly(contribution, team, true);
}

static struct part prefix_directly(struct contribution *contribution, const struct team *team)
{
    struct part *parts = receive_parts(contribution, team, team->me);
    struct part prefix = {};

    for (int later = team->me + 1; later < team->size; later++)
        segment_send(contribution->segment, team_rank(team, later), contribution->held.data);
    segment_wait(contribution->segment);
    for (int width = 1; width <= team->me; width *= 2) {
        if (team->me & width) {
            struct part *block = parts + (team->me & -(2 * width));
            prefix = prepend(contribution, merge_pairwise(contribution, block, width), prefix);
        }
    }
    free(parts);
    return prefix;
}

struct part pattern_prefix(struct contribution *contribution, const struct team *team,
                           enum shape shape)
{
    struct part prefix = {};

    if (shape == SHAPE_DIRECT)
        return prefix_directly(contribution, team);
    exchange_by_doubling(contribution, team, &prefix);
    return prefix;
}
