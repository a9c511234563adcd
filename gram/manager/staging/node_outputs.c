#include "gram/manager/staging/node_outputs.h"

#include "common/io/rest.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/transfer/file_stream.h"
#include "gass/transfer/fsync_batch.h"
#include "gram/spool/results.h"

#include <utlist.h>

struct sending_node {
    struct channel *turn; /* nullptr unless it is waiting */
    bool has_asked;
    bool *owes; /* by file; nullptr if it sends none */
};

struct incoming_output {
    struct node_outputs *node_outputs;
    const struct staged_file *file;
    size_t node;
    struct receiver *receiver;
    struct incoming_output *prev, *next;
};

struct node_outputs {
    struct staged_files *staging;
    struct claims *claims;
    struct fsync_batch *flush;    /* of what has come since the nodes were last let go on */
    struct sending_node *members; /* by node; nullptr until one is heard of */
    size_t count;
    struct incoming_output *arrivals;
};

struct node_outputs *node_outputs_create(struct staged_files *staging)
{
    struct node_outputs *node_outputs = xcalloc(1, sizeof *node_outputs);

    node_outputs->staging = staging;
    node_outputs->claims = claims_create("nodes", "have each rank write a file of its own");
    node_outputs->flush = fsync_batch_create(staging->job->loop, staged_files_wake, staging);
    return node_outputs;
}

void node_outputs_begin(struct node_outputs *node_outputs)
{
    if (node_outputs->members)
        claims_protect(node_outputs->claims, time_now(),
                       results_inputs(node_outputs->staging->job->start.folder));
}

static struct sending_node *member_at(struct node_outputs *node_outputs, size_t node)
{
    if (!node_outputs->members) {
        node_outputs->count = node_outputs->staging->nodes->count(node_outputs->staging->context);
        node_outputs->members = xcalloc(node_outputs->count, sizeof *node_outputs->members);
    }
    return &node_outputs->members[node];
}

void node_outputs_expect(struct node_outputs *node_outputs, size_t node,
                         const struct node_ready *ready)
{
    size_t file_count = node_outputs->staging->count;

    for (size_t i = 0; i < ready->output_count; i++) {
        struct sending_node *member = member_at(node_outputs, node);
        size_t index = ready->outputs[i].value;
        if (!member->owes)
            member->owes = xcalloc(file_count, sizeof *member->owes);
        if (index < file_count)
            member->owes[index] = true;
    }
}

void node_outputs_hold(struct node_outputs *node_outputs, struct channel *stream)
{
    const struct staged_files *staging = node_outputs->staging;
    uint64_t node = rest_query_number(stream, "node");

    if (node >= staging->nodes->count(staging->context)) {
        rest_refuse(stream, 404, "the job has no such node");
        return;
    }
    struct sending_node *member = member_at(node_outputs, node);
    channel_destroy(member->turn);
    member->turn = stream;
    member->has_asked = true;
    site_job_wake(staging->job);
}

/* A node removes its copy only once the head's would survive a loss of power. */
static bool is_on_disk(struct node_outputs *node_outputs)
{
    struct staged_files *staging = node_outputs->staging;
    struct error err;
    int flushed = fsync_batch_advance(node_outputs->flush, &err);

    if (flushed == 0)
        return false;
    if (flushed < 0)
        staged_files_fail_out(staging, "%s; the nodes keep their copies", err.text);
    fsync_batch_destroy(node_outputs->flush);
    node_outputs->flush = fsync_batch_create(staging->job->loop, staged_files_wake, staging);
    return true;
}

void node_outputs_review(struct node_outputs *node_outputs)
{
    const struct staged_files *staging = node_outputs->staging;
    struct incoming_output *arrival;

    DL_FOREACH (node_outputs->arrivals, arrival)
        if (!staging->nodes->has_finished(staging->context, arrival->node))
            return;
    for (size_t i = 0; i < node_outputs->count; i++)
        if (!node_outputs->members[i].turn && !staging->nodes->has_finished(staging->context, i))
            return;
    if (!node_outputs->count || !is_on_disk(node_outputs))
        return;
    for (size_t i = 0; i < node_outputs->count; i++) {
        struct sending_node *member = &node_outputs->members[i];
        if (member->turn)
            rest_answer(member->turn, 200,
                        ENCODE(node_turn, &(struct node_turn){staging->has_failed_out}));
        member->turn = nullptr;
    }
}

static void drop_arrival(struct incoming_output *arrival)
{
    DL_DELETE(arrival->node_outputs->arrivals, arrival);
    receiver_destroy(arrival->receiver);
    free(arrival);
}

static void arrival_ended(void *context, enum delivery outcome, const char *why)
{
    struct incoming_output *arrival = context;
    struct staged_files *staging = arrival->node_outputs->staging;
    struct sending_node *member = &arrival->node_outputs->members[arrival->node];

    if (member->owes)
        member->owes[arrival->file - staging->files] = false;
    if (outcome == DELIVERY_DONE)
        fsync_batch_add(arrival->node_outputs->flush, arrival->file->held);
    else if (outcome == DELIVERY_CONFLICT)
        staged_files_fail_out(staging, "%s", why);
    else if (outcome == DELIVERY_BROKEN || outcome == DELIVERY_FAILED)
        staged_files_fail_out(staging, "cannot bring %s from node %s, where it is kept: %s",
                              arrival->file->path,
                              staging->nodes->name(staging->context, arrival->node), why);
    drop_arrival(arrival);
    site_job_wake(staging->job);
}

void node_outputs_receive(struct node_outputs *node_outputs, struct channel *stream)
{
    struct staged_files *staging = node_outputs->staging;
    uint64_t node = rest_query_number(stream, "node"), index = rest_query_number(stream, "file");

    if (node >= node_outputs->count || index >= staging->count || !staging->files[index].held
        || staging->files[index].job.role != FILE_OUTPUT) {
        rest_refuse(stream, 404, "the job has no such output");
        return;
    }
    struct incoming_output *arrival = xcalloc(1, sizeof *arrival);
    char *sender = commit_safe_name(staging->nodes->name(staging->context, node));
    *arrival = (struct incoming_output){
        node_outputs, &staging->files[index], node, nullptr, nullptr, nullptr};
    arrival->receiver = receiver_create(staging->job->loop,
                                        &(struct destination){.path = arrival->file->held,
                                                              .stamp = staging->stamp,
                                                              .stamps_unchanged = true,
                                                              .claims = node_outputs->claims,
                                                              .sender = sender,
                                                              .filter = arrival->file->filter},
                                        arrival_ended, arrival);
    free(sender);
    DL_APPEND(node_outputs->arrivals, arrival);
    rest_accept(stream);
    receiver_read(arrival->receiver, stream);
}

bool node_outputs_has_node(const struct node_outputs *node_outputs, size_t node)
{
    return node < node_outputs->count && node_outputs->members[node].has_asked;
}

static void report_owed(const struct node_outputs *node_outputs, size_t index)
{
    enum { NAMES_MAX = 12 };
    struct staged_files *staging = node_outputs->staging;
    struct error names = {""};
    size_t count = 0;

    for (size_t node = 0; node < node_outputs->count; node++) {
        const bool *owes = node_outputs->members[node].owes;
        if (owes && owes[index] && ++count <= NAMES_MAX)
            error_format(&names, "%s%s%s", names.text, count > 1 ? ", " : "",
                         staging->nodes->name(staging->context, node));
    }
    if (count > NAMES_MAX)
        error_format(&names, "%s and %zu more", names.text, count - NAMES_MAX);
    if (count)
        staged_files_fail_out(
            staging,
            "cannot bring %s from %s %s, where the job was ended before it could be "
            "sent; look for it there, unless the site wipes that disk",
            staging->files[index].path, count > 1 ? "nodes" : "node", names.text);
}

void node_outputs_end(struct node_outputs *node_outputs)
{
    for (size_t i = 0; node_outputs->staging->job->ranking && i < node_outputs->staging->count; i++)
        report_owed(node_outputs, i);
}

void node_outputs_destroy(struct node_outputs *node_outputs)
{
    struct incoming_output *arrival, *following;

    DL_FOREACH_SAFE (node_outputs->arrivals, arrival, following)
        drop_arrival(arrival);
    for (size_t i = 0; i < node_outputs->count; i++) {
        channel_destroy(node_outputs->members[i].turn);
        free(node_outputs->members[i].owes);
    }
    fsync_batch_destroy(node_outputs->flush);
    claims_destroy(node_outputs->claims);
    free(node_outputs->members);
    free(node_outputs);
}
