#include "launcher/cli/describe_here.h"

#include "common/util/memory.h"
#include "rsl/contact.h"

#include <string.h>
#include <sys/param.h>

static void spell_here(char **contact)
{
    if (*contact && (contact_is_here(*contact) || strcasecmp(*contact, "localhost") == 0))
        replace_text(contact, xstrdup(CONTACT_HERE));
}

/* The scheduler's own name for a node, if the node is the batch job's. */
static const char *find_node(const struct batch_job *batch, const char *name)
{
    const char *found = batch_job_node(batch, name);

    for (size_t i = 0; !found && i < batch->nodes.count && node_is_this_host(name); i++)
        if (node_is_this_host(batch->nodes.items[i].node))
            found = batch->nodes.items[i].node;
    return found;
}

static bool lists_only_nodes_of(const struct batch_job *batch, const struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++)
        if (!batch_job_node(batch, machines->items[i].contact))
            return false;
    return true;
}

void describe_mark_here(const struct command *command, struct machines *machines)
{
    bool are_nodes = command->names_nodes || lists_only_nodes_of(&command->batch, machines);

    for (struct machine *machine = machines->items; machine < machines->items + machines->count;
         machine++) {
        if (are_nodes && !strpbrk(machine->contact, ":/") && !contact_is_here(machine->contact)) {
            const char *known = find_node(&command->batch, machine->contact);
            machine->node = xstrdup(known ? known : machine->contact);
            replace_text(&machine->contact, xstrdup(CONTACT_HERE));
        }
        spell_here(&machine->contact);
    }
}

void describe_mark_here_in_job(struct job *job)
{
    for (size_t i = 0; i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            spell_here(&choice->contact);
}

bool describe_is_here(const struct command *command, const struct subjob *subjob)
{
    const struct options *options = &command->options;

    return options->local ? options->local_by_default
                          : subjob->contact && contact_is_here(subjob->contact);
}

/* A rank that asks for several CPUs takes as many slots as have that many. */
static struct machines list_nodes(const struct batch_job *batch, const struct subjob *subjob)
{
    long cpus =
        subjob->resources.cpus_per_rank ? subjob->resources.cpus_per_rank : batch->cpus_per_slot;
    struct machines nodes = {};

    for (size_t i = 0; i < batch->nodes.count; i++)
        machines_add_node(&nodes, batch->nodes.items[i].node,
                          MAX(batch->nodes.items[i].count * batch->cpus_per_slot / cpus, 1));
    return nodes;
}

long describe_count_slots(const struct command *command, const struct subjob *subjob)
{
    struct machines nodes = list_nodes(&command->batch, subjob);
    long slots = machines_round(&nodes, subjob->resources.ranks_per_node);

    machines_clear(&nodes);
    return slots;
}

void describe_map_nodes(const struct command *command, struct machines *nodes, long ranks,
                        long ranks_per_node)
{
    if (command->oversubscribes)
        machines_make_blocks(nodes, ranks, ranks_per_node, 1);
    if (command->maps_by_node)
        machines_make_cyclic(nodes, ranks_per_node);
}

static bool wants_nodes(const struct command *command, const struct subjob *subjob)
{
    return describe_is_here(command, subjob) && !subjob->resources.placement.count;
}

static int deal_nodes(struct subjob *subjob, struct machines *nodes, size_t node_count,
                      struct error *err)
{
    struct resources *asked = &subjob->resources;
    const char *ignored = CONTACT_HERE;

    if (asked->node_count > (long)node_count)
        return error_set(err,
                         "the job asks for %ld nodes, and the batch job has %zu; change hostCount",
                         asked->node_count, node_count);
    machines_deal(nodes, subjob->count,
                  asked->node_count ? howmany(subjob->count, asked->node_count)
                                    : asked->ranks_per_node,
                  &ignored, &asked->placement);
    return 0;
}

static int deal_batch_job(const struct command *command, struct job *job, struct error *err)
{
    const struct subjob *first = nullptr;
    long ranks = 0;
    int result = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative) {
            first = !first && wants_nodes(command, choice) ? choice : first;
            ranks += wants_nodes(command, choice) ? choice->count : 0;
        }
    }
    if (!first)
        return 0;
    if (command->batch_problem.text[0])
        return error_set(err, "%s", command->batch_problem.text);
    struct machines nodes = list_nodes(&command->batch, first);
    describe_map_nodes(command, &nodes, ranks, first->resources.ranks_per_node);
    for (size_t i = 0; i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; result == 0 && choice;
             choice = choice->alternative)
            if (wants_nodes(command, choice))
                result =
                    deal_nodes(choice, &nodes, json_object_size(command->batch.by_short_name), err);
    machines_clear(&nodes);
    return result;
}

static bool leaves_this_host(const struct subjob *subjob)
{
    const struct strv *runs = &subjob->resources.placement;
    bool leaves = false;

    for (size_t i = 0; !leaves && i < runs->count; i++) {
        char *node = xstrndup(runs->items[i], strcspn(runs->items[i], ":"));
        leaves = !node_is_this_host(node);
        free(node);
    }
    return leaves;
}

int describe_place_here(const struct command *command, struct job *job, struct error *err)
{
    if (command->batch.system && deal_batch_job(command, job, err) < 0)
        return -1;
    for (size_t i = 0; i < job->subjob_count; i++)
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            if (leaves_this_host(choice))
                return 0;
    for (size_t i = 0; i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            strv_clear(&choice->resources.placement);
    return 0;
}
