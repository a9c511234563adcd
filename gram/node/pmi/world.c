#include "gram/node/pmi/world.h"

#include "common/util/memory.h"
#include "gram/fence_puts.h"
#include "gram/node/pmi/pmix_relay.h"
#include "gram/node/rank_pages.h"
#include "gram/node/shm_leftovers.h"
#include "gram/node_protocol.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static void began(void *context)
{
    const struct node_world *world = ((struct world_scope *)context)->world;

    node_tell(world->node, MESSAGE(event_mpi, world->first));
}

static void send_puts(void *context, json_t *puts, bool complete)
{
    const struct world_scope *scope = context;

    node_tell(scope->world->node, MESSAGE(node_fence, scope->world->first, puts, complete,
                                          scope->is_last_fence, 0, scope->at_site));
}

static void fence(void *context, json_t *puts, bool last)
{
    struct world_scope *scope = context;

    scope->is_last_fence = last;
    scope->is_pmix_fence = false;
    puts_send(puts, send_puts, scope);
}

static void pmix_fence(void *context, json_t *puts)
{
    fence(context, puts, false);
    ((struct world_scope *)context)->is_pmix_fence = true;
}

static void refused(void *context, const char *why)
{
    node_fail(((struct world_scope *)context)->world->node, REASON_SITE, EXIT_GRIDRUN, "%s", why);
}

static void aborted(void *context, int code)
{
    const struct world_member *member = context;

    member->aborted(member->context, code);
}

static void named_mpi(void *context, const char *name)
{
    const struct world_member *member = context;
    struct node_world *world = member->world;
    struct world_member *const *first = world->members;

    while ((*first)->program != member->program)
        first++;
    if (*first == member)
        node_tell(world->node, MESSAGE(node_library, member->program->subjob, name));
}

static struct world_member *find_member(const struct world_scope *scope, uint32_t own_rank)
{
    for (size_t i = 0; i < scope->world->member_count; i++)
        if (scope->world->members[i]->own_rank == own_rank)
            return scope->world->members[i];
    return nullptr;
}

static void answer_if_ready(const struct world_member *member)
{
    if (member->wants_pmix && member->pmix_variables.count)
        pmi_client_give_pmix(member->own, &member->pmix_variables);
}

static void pmix_ready(void *context, uint32_t rank, const struct strv *variables)
{
    struct world_member *member = find_member(context, rank);

    if (!member)
        return;
    strv_add_all(&member->pmix_variables, variables->items);
    answer_if_ready(member);
}

static void pmix_finalized(void *context, uint32_t rank)
{
    struct world_member *member = find_member(context, rank);

    if (member)
        member->has_finalized = true;
}

static void pmix_aborted(void *context, uint32_t rank, int code)
{
    struct world_member *member = find_member(context, rank);

    if (member)
        aborted(member, code);
}

/* The server must find the libraries that the rank found, which a script may have arranged. */
static void start_pmix(struct node_world *world, const struct world_member *asker)
{
    static const struct pmix_handlers handlers = {pmix_ready, pmix_finalized, pmix_aborted,
                                                  pmix_fence, refused};
    const struct rank_pmix *wish = &asker->page->pmix;
    char *library = xstrndup(wish->library, sizeof wish->library);
    char *search = xstrndup(wish->search, sizeof wish->search);
    char *prefix = leftovers_prefix(world->node->folder);
    struct strv ranks = {}, environment = {};
    struct error err;

    for (size_t i = 0; i < world->member_count; i++)
        strv_take(&ranks, xasprintf("%u:%ld", world->members[i]->own_rank,
                                    world->members[i]->program->appnum));
    strv_add_all(&environment, asker->environment->items);
    strv_unset(&environment, "LD_PRELOAD");
    strv_set(&environment, "LD_LIBRARY_PATH", search);
    const struct pmix_settings settings = {
        world->own->name,   library,       prefix, &ranks, environment.items, world->own->size,
        world->node->index, world->crowded};
    world->pmix = pmix_relay_start(world->node->loop, &settings, &handlers, world->own, &err);
    if (!world->pmix)
        refused(world->own, err.text);
    began(world->own);
    strv_clear(&environment);
    strv_clear(&ranks);
    free(prefix);
    free(search);
    free(library);
}

static void wants_pmix(void *context)
{
    struct world_member *member = context;

    if (member->wants_pmix) {
        refused(member->world->own, "a second program started MPI, but with this MPI a rank can "
                                    "start it only once; run each program as a job of its own");
        return;
    }
    member->wants_pmix = true;
    if (!member->world->pmix)
        start_pmix(member->world, member);
    answer_if_ready(member);
}

/* Takes `name`. MPICH names its shared memory by it, so no two scopes on a host may share one. */
static void open_scope(struct world_scope *scope, char *name, const char *mapping)
{
    static const struct pmi_handlers handlers = {began,   fence,     refused,
                                                 aborted, named_mpi, wants_pmix};
    const struct node_world *world = scope->world;
    const struct pmi_settings settings = {name, mapping, scope->size,
                                          world->routed && !scope->at_site, scope->at_site};

    scope->name = name;
    scope->pmi = pmi_server_create(world->node->loop, &settings, &handlers, scope);
}

static uint32_t count_ranks_here(const struct node *node, const struct world_layout *description)
{
    uint32_t count = 0;

    for (size_t i = 0; i < description->run_count; i++)
        if (description->sites[i].site == node->orders->site_index)
            count += description->sites[i].count;
    return count;
}

void node_world_init(struct node_world *world, struct node *node,
                     const struct world_layout *description)
{
    const struct node_prepare *orders = node->orders;

    *world = (struct node_world){
        .node = node,
        .first = description->first,
        .size = description->size,
        .routed = description->routed,
        .mode = description->mode,
        .whole = {.world = world, .size = description->size},
        .site = {.world = world, .at_site = true, .size = count_ranks_here(node, description)},
        .own = description->mode == MPI_MODE_CARRIED ? &world->site : &world->whole,
    };
    open_scope(&world->whole, xasprintf("gridrun_%s_%u", orders->job_id, world->first),
               description->mapping);
    if (world->mode != MPI_MODE_DIRECT)
        open_scope(&world->site, xasprintf("%s_site%u", world->whole.name, orders->site_index),
                   description->site_mapping);
    world->layout = layout_create(description, orders, &world->layout_fd);
    if (!world->layout)
        node_fail(node, REASON_NODE, EXIT_GRIDRUN, "cannot share memory with the ranks: %m");
}

/* Returns the rank's end of the socket, or -1. */
static int open_socket(int *helpers_end)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    *helpers_end = pair[0];
    return pair[1];
}

static void drop_sockets(struct world_member *member)
{
    task_destroy(member->watcher);
    if (member->own_socket >= 0)
        close(member->own_socket);
    if (member->carrier_socket >= 0)
        close(member->carrier_socket);
    member->watcher = nullptr;
    member->own_socket = member->carrier_socket = -1;
}

/* Takes `*socket`. */
static struct pmi_client *create_client(struct world_member *member,
                                        const struct world_scope *scope, int *socket)
{
    const struct node *node = member->world->node;
    char place[48];

    snprintf(place, sizeof place, "site%u-node%ld", node->orders->site_index, node->index);
    struct pmi_client *client =
        pmi_client_create(scope->pmi, *socket, member->program->appnum, place, member);
    *socket = -1;
    return client;
}

static void serve_member(struct world_member *member)
{
    const struct node_world *world = member->world;
    const bool is_carried = world->mode == MPI_MODE_CARRIED;

    if (member->watcher)
        task_cancel(member->watcher);
    member->own_rank = is_carried ? member->site_rank : member->rank;
    member->own = create_client(member, world->own, &member->own_socket);
    if (is_carried)
        member->carrier = create_client(member, &world->whole, &member->carrier_socket);
    drop_sockets(member);
}

/* Any other request comes from an MPI that has passed the front by, and can only be direct. */
static void look_at_first_request(void *context)
{
    struct world_member *member = context;
    struct rank_request request;
    ssize_t got = recv(member->own_socket, &request, sizeof request, MSG_PEEK | MSG_DONTWAIT);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    task_cancel(member->watcher);
    if (got <= 0)
        return;
    bool is_named = got == sizeof request && !request.zero && request.verb == RANK_AWAIT_MODE;
    request.value[sizeof request.value - 1] = '\0';
    node_tell(member->world->node,
              MESSAGE(event_loaded, {member->program->subjob, is_named ? request.value : nullptr,
                                     is_named && request.key[0]}));
    began(&member->world->whole);
}

static uint32_t count_lower_ranks_here(const struct rank_layout *layout, uint32_t rank)
{
    uint32_t count = 0;

    for (uint32_t lower = 0; lower < rank; lower++)
        if (layout->site_of[lower] == layout->site_of[rank])
            count++;
    return count;
}

int node_world_join(struct world_member *member, int *own, int *carrier)
{
    struct node_world *world = member->world;

    member->own_socket = member->carrier_socket = -1;
    if ((*own = open_socket(&member->own_socket)) < 0
        || (world->mode != MPI_MODE_DIRECT
            && (*carrier = open_socket(&member->carrier_socket)) < 0)) {
        drop_sockets(member);
        return -1;
    }
    if (world->mode != MPI_MODE_DIRECT)
        member->site_rank = count_lower_ranks_here(world->layout, member->rank);
    if (world->mode == MPI_MODE_AUTO)
        member->watcher =
            task_on_readable(world->node->loop, member->own_socket, look_at_first_request, member);
    else
        serve_member(member);
    *ARRAY_APPEND(world->members, world->member_count) = member;
    world->running++;
    return 0;
}

void node_world_decide(struct node_world *world, bool carried)
{
    if (world->mode != MPI_MODE_AUTO || !world->layout)
        return;
    world->mode = carried ? MPI_MODE_CARRIED : MPI_MODE_DIRECT;
    world->own = carried ? &world->site : &world->whole;
    world->layout->is_carried = carried;
    world->layout->is_undecided = false;
    for (size_t i = 0; i < world->member_count; i++)
        serve_member(world->members[i]);
}

bool node_world_leave(struct world_member *member)
{
    struct node_world *world = member->world;
    bool finalized = member->own && pmi_client_end(member->own);

    if (world->pmix)
        pmix_relay_catch_up(world->pmix);
    finalized =
        member->carrier ? pmi_client_end(member->carrier) : finalized || member->has_finalized;
    if (--world->running == 0) {
        pmix_relay_destroy(world->pmix);
        world->pmix = nullptr;
    }
    return finalized;
}

void node_world_hear(struct node_world *world, const struct node_fence *message)
{
    struct world_scope *scope = message->at_site ? &world->site : &world->whole;
    long round_trip = message->round_trip;

    if (message->world != world->first || !scope->pmi)
        return;
    /* Every rank of the job is in the barrier, so all see the value change at the same point. */
    if (world->layout && round_trip)
        world->layout->round_trip_us = (uint32_t)round_trip;
    if (!scope->is_pmix_fence)
        pmi_server_hear(scope->pmi, message->puts, message->complete);
    else if (world->pmix)
        pmix_relay_hear(world->pmix, message->puts, message->complete);
}

void node_world_clear(struct node_world *world)
{
    pmix_relay_destroy(world->pmix);
    pmi_server_destroy(world->whole.pmi);
    pmi_server_destroy(world->site.pmi);
    for (size_t i = 0; i < world->member_count; i++) {
        strv_clear(&world->members[i]->pmix_variables);
        drop_sockets(world->members[i]);
    }
    free(world->members);
    free(world->whole.name);
    free(world->site.name);
    layout_destroy(world->layout, world->size);
    if (world->layout_fd >= 0)
        close(world->layout_fd);
}
