#include "gram/manager/collection.h"

#include "common/memory.h"
#include "common/rest.h"
#include "common/units.h"
#include "gass/courier.h"
#include "gass/flush.h"
#include "gram/manager/nodes.h"
#include "gram/results.h"

#include <utlist.h>

struct member {
    struct channel *turn; /* NULL unless it is waiting */
    bool has_asked;
    bool *owes; /* by file; NULL if it sends none */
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
    struct flush *flush;    /* of what has come since the nodes were last let go on */
    struct member *members; /* by node; NULL until one is heard of */
    size_t count;
    struct arrival *arrivals;
};

struct collection *collection_create(struct staging *staging)
{
    struct collection *collection = xcalloc(1, sizeof *collection);

    collection->staging = staging;
    collection->claims = claims_create("nodes", "have each rank write a file of its own");
    collection->flush = flush_create(staging->manager->loop, staging_wake, staging);
    return collection;
}

void collection_begin(struct collection *collection)
{
    if (collection->members)
        claims_protect(collection->claims, time_now(),
                       results_inputs(collection->staging->manager->start.folder));
}

static struct member *member_at(struct collection *collection, size_t node)
{
    if (!collection->members) {
        collection->count = nodes_count(collection->staging->manager->nodes);
        collection->members = xcalloc(collection->count, sizeof *collection->members);
    }
    return &collection->members[node];
}

void collection_expect(struct collection *collection, size_t node, const json_t *outputs)
{
    size_t file_count = collection->staging->count;

    for (size_t i = 0; i < json_array_size(outputs); i++) {
        struct member *member = member_at(collection, node);
        size_t index = (size_t)json_integer_value(json_array_get(outputs, i));
        if (!member->owes)
            member->owes = xcalloc(file_count, sizeof *member->owes);
        if (index < file_count)
            member->owes[index] = true;
    }
}

void collection_hold(struct collection *collection, struct channel *stream)
{
    struct manager *manager = collection->staging->manager;
    uint64_t node = rest_query_number(stream, "node");

    if (node >= nodes_count(manager->nodes)) {
        rest_refuse(stream, 404, "the job has no such node");
        return;
    }
    struct member *member = member_at(collection, node);
    channel_destroy(member->turn);
    member->turn = stream;
    member->has_asked = true;
    manager_wake(manager);
}

/* A node removes its copy only once the head's would survive a loss of power. */
static bool is_on_disk(struct collection *collection)
{
    struct staging *staging = collection->staging;
    struct error err;
    int flushed = flush_advance(collection->flush, &err);

    if (flushed == 0)
        return false;
    if (flushed < 0)
        staging_fail_out(staging, "%s; the nodes keep their copies", err.text);
    flush_destroy(collection->flush);
    collection->flush = flush_create(staging->manager->loop, staging_wake, staging);
    return true;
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
    if (!collection->count || !is_on_disk(collection))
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
    struct member *member = &arrival->collection->members[arrival->node];

    if (member->owes)
        member->owes[arrival->file - staging->files] = false;
    if (outcome == DELIVERY_DONE)
        flush_add(arrival->collection->flush, arrival->file->held);
    else if (outcome == DELIVERY_CONFLICT)
        staging_fail_out(staging, "%s", why);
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
    arrival->receiver = receiver_create(staging->manager->loop,
                                        &(struct destination){.path = arrival->file->held,
                                                              .stamp = staging->stamp,
                                                              .stamps_unchanged = true,
                                                              .claims = collection->claims,
                                                              .sender = sender},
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

static void report_owed(const struct collection *collection, size_t index)
{
    enum { NAMES_MAX = 12 };
    struct staging *staging = collection->staging;
    struct error names = {""};
    size_t count = 0;

    for (size_t node = 0; node < collection->count; node++) {
        const bool *owes = collection->members[node].owes;
        if (owes && owes[index] && ++count <= NAMES_MAX)
            error_format(&names, "%s%s%s", names.text, count > 1 ? ", " : "",
                         nodes_name(staging->manager->nodes, node));
    }
    if (count > NAMES_MAX)
        error_format(&names, "%s and %zu more", names.text, count - NAMES_MAX);
    if (count)
        staging_fail_out(staging,
                         "cannot bring %s from %s %s, where the job was ended before it could be "
                         "sent; look for it there, unless the site wipes that disk",
                         staging->files[index].path, count > 1 ? "nodes" : "node", names.text);
}

void collection_end(struct collection *collection)
{
    for (size_t i = 0; collection->staging->manager->ranking && i < collection->staging->count; i++)
        report_owed(collection, i);
}

void collection_destroy(struct collection *collection)
{
    struct arrival *arrival, *following;

    DL_FOREACH_SAFE (collection->arrivals, arrival, following)
        drop_arrival(arrival);
    for (size_t i = 0; i < collection->count; i++) {
        channel_destroy(collection->members[i].turn);
        free(collection->members[i].owes);
    }
    flush_destroy(collection->flush);
    claims_destroy(collection->claims);
    free(collection->members);
    free(collection);
}
