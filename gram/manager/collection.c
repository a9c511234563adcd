#include "gram/manager/collection.h"

#include "common/memory.h"
#include "common/rest.h"
#include "common/units.h"
#include "gass/courier.h"
#include "gram/manager/nodes.h"

#include <utlist.h>

struct member {
    struct channel *turn; /* NULL unless it is waiting */
    bool has_asked;
};

struct arrival {
    struct collection *collection;
    const struct staged_file *file;
    size_t node;
    struct receiver *receiver;
    struct arrival *prev, *next;
};

struct collection {
    struct staging *staging;
    struct claims *claims;
    struct member *members; /* by node; NULL until one asks */
    size_t count;
    struct arrival *arrivals;
};

struct collection *collection_create(struct staging *staging)
{
    struct collection *collection = xcalloc(1, sizeof *collection);

    collection->staging = staging;
    return collection;
}

void collection_begin(struct collection *collection)
{
    collection->claims = claims_create(time_now());
}

void collection_hold(struct collection *collection, struct channel *stream)
{
    struct manager *manager = collection->staging->manager;
    uint64_t node = rest_query_number(stream, "node");

    if (node >= nodes_count(manager->nodes)) {
        rest_refuse(stream, 404, "the job has no such node");
        return;
    }
    if (!collection->members) {
        collection->count = nodes_count(manager->nodes);
        collection->members = xcalloc(collection->count, sizeof *collection->members);
    }
    channel_destroy(collection->members[node].turn);
    collection->members[node].turn = stream;
    collection->members[node].has_asked = true;
    manager_wake(manager);
}

void collection_review(struct collection *collection)
{
    const struct nodes *nodes = collection->staging->manager->nodes;
    struct arrival *arrival;

    DL_FOREACH (collection->arrivals, arrival)
        if (!nodes_one_has_finished(nodes, arrival->node))
            return;
    for (size_t i = 0; i < collection->count; i++)
        if (!collection->members[i].turn && !nodes_one_has_finished(nodes, i))
            return;
    for (size_t i = 0; i < collection->count; i++) {
        struct member *member = &collection->members[i];
        if (member->turn)
            rest_answer(member->turn, 200,
                        json_pack("{sb}", "keep", collection->staging->has_failed_out));
        member->turn = NULL;
    }
}

static void drop_arrival(struct arrival *arrival)
{
    DL_DELETE(arrival->collection->arrivals, arrival);
    receiver_destroy(arrival->receiver);
    free(arrival);
}

static void arrival_ended(void *context, enum delivery outcome, const char *why)
{
    struct arrival *arrival = context;
    struct staging *staging = arrival->collection->staging;

    if (outcome == DELIVERY_CONFLICT)
        staging_fail_out(staging, "nodes %s; have each rank write a file of its own", why);
    else if (outcome == DELIVERY_BROKEN || outcome == DELIVERY_FAILED)
        staging_fail_out(staging, "cannot bring %s from node %s, where it is kept: %s",
                         arrival->file->path, nodes_name(staging->manager->nodes, arrival->node),
                         why);
    drop_arrival(arrival);
    manager_wake(staging->manager);
}

void collection_receive(struct collection *collection, struct channel *stream)
{
    struct staging *staging = collection->staging;
    uint64_t node = rest_query_number(stream, "node"), index = rest_query_number(stream, "file");

    if (node >= collection->count || index >= staging->count || !staging->files[index].held
        || staging->files[index].job.role != FILE_OUTPUT) {
        rest_refuse(stream, 404, "the job has no such output");
        return;
    }
    struct arrival *arrival = xcalloc(1, sizeof *arrival);
    char *sender = landing_safe_name(nodes_name(staging->manager->nodes, node));
    *arrival = (struct arrival){collection, &staging->files[index], node, NULL, NULL, NULL};
    arrival->receiver =
        receiver_create(staging->manager->loop,
                        &(struct destination){arrival->file->held, 0, collection->claims, sender},
                        arrival_ended, arrival);
    free(sender);
    DL_APPEND(collection->arrivals, arrival);
    rest_accept(stream);
    receiver_read(arrival->receiver, stream);
}

bool collection_has_node(const struct collection *collection, size_t node)
{
    return node < collection->count && collection->members[node].has_asked;
}

void collection_destroy(struct collection *collection)
{
    struct arrival *arrival, *following;

    DL_FOREACH_SAFE (collection->arrivals, arrival, following)
        drop_arrival(arrival);
    for (size_t i = 0; i < collection->count; i++)
        channel_destroy(collection->members[i].turn);
    claims_destroy(collection->claims);
    free(collection->members);
    free(collection);
}
