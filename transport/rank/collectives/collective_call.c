#include "transport/rank/collectives/collective_call.h"

#include "transport/rank/gpu_memory.h"

/* MPICH judges types, buffers and operations itself, in calls on this communicator that move no
 * data and return their errors. */
static MPI_Comm trial_comm;
static bool aliases_refused; /* MPIR_CVAR_COLL_ALIAS_CHECK can allow them */

void call_start(void)
{
    int zero = 0;

    mpi.Comm_dup(MPI_COMM_SELF, &trial_comm);
    mpi.Comm_set_errhandler(trial_comm, MPI_ERRORS_RETURN);
    aliases_refused =
        mpi.Alltoallv(&zero, &zero, &zero, MPI_INT, &zero, &zero, &zero, MPI_INT, trial_comm)
        != MPI_SUCCESS;
}

MPI_Count blocks_count(const struct blocks *blocks, int rank)
{
    if (!blocks->varies)
        return blocks->count;
    return blocks->wide ? ((const MPI_Count *)blocks->counts)[rank]
                        : ((const int *)blocks->counts)[rank];
}

static MPI_Count displacement(const struct blocks *blocks, int rank)
{
    if (!blocks->varies)
        return blocks->count * rank;
    return blocks->wide ? ((const MPI_Aint *)blocks->displacements)[rank]
                        : ((const int *)blocks->displacements)[rank];
}

struct data blocks_whole(const struct blocks *blocks)
{
    return (struct data){(char *)blocks->buffer, blocks->count, &blocks->element};
}

struct data blocks_at(const struct blocks *blocks, int rank)
{
    return data_slice(blocks_whole(blocks), displacement(blocks, rank), blocks_count(blocks, rank));
}

static enum use use_here(const struct collective_call *call, enum use use)
{
    bool at_root = call->topology->rank == call->root;

    if (use == USE_ONE_AT_ROOT)
        return at_root ? USE_ONE : USE_NONE;
    if (use == USE_EACH_AT_ROOT)
        return at_root ? USE_EACH : USE_NONE;
    return use;
}

static bool is_valid_type(MPI_Datatype type)
{
    int size;

    return mpi.Pack_size(0, type, trial_comm, &size) == MPI_SUCCESS;
}

/* Whether `count` elements can lie at the very start of the buffer. */
static bool is_valid_start(const struct blocks *blocks, MPI_Count count)
{
    return blocks->buffer
           || mpi.Send_c(nullptr, count, blocks->type, MPI_PROC_NULL, 0, trial_comm) == MPI_SUCCESS;
}

/* Refuse a GPU's memory here: the operations copy and combine data themselves, before any of it
 * reaches the gateway. */
static void require_host(const struct blocks *blocks, enum use use, int size)
{
    struct data data = blocks_whole(blocks);

    if (use == USE_EACH) {
        int rank = 0;
        while (rank < size - 1 && blocks_count(blocks, rank) == 0)
            rank++;
        data = blocks_at(blocks, rank);
    }
    if (data_size(data) > 0 && device_holds(data.base, blocks->type))
        device_refuse();
}

static bool check_blocks(struct blocks *blocks, enum use use, const struct site_map *topology)
{
    MPI_Count sum = 0, at_start = 0;

    for (int rank = 0; rank < (blocks->varies ? topology->size : 1); rank++) {
        MPI_Count count = blocks_count(blocks, rank);
        if (count < 0)
            return false;
        sum += count;
        if (use == USE_EACH && count && displacement(blocks, rank) == 0)
            at_start = count;
    }
    if (use == USE_SUM)
        blocks->count = blocks->varies ? sum : sum * topology->size;
    else if (use == USE_OWN)
        blocks->count = blocks_count(blocks, topology->rank);
    if (use != USE_EACH)
        sum = at_start = blocks->count;
    if (!is_valid_type(blocks->type) || !is_valid_start(blocks, at_start)
        || (sum && blocks_in_place(blocks)))
        return false;
    blocks->element = data_element(blocks->type);
    require_host(blocks, use, topology->size);
    return true;
}

/* MPICH looks for the most common overlaps only, and so does this. */
static bool is_aliased(const struct collective_call *call, enum use send_use, enum use receive_use)
{
    const struct blocks *send = &call->send, *receive = &call->receive;
    const struct blocks *each = send_use == USE_EACH ? send : receive;
    const struct blocks *one = send_use == USE_EACH ? receive : send;
    int rank = call->topology->rank;

    if (!aliases_refused || send_use == USE_NONE || receive_use == USE_NONE
        || send->type != receive->type)
        return false;
    if (send_use != USE_EACH && receive_use != USE_EACH)
        return send->buffer == receive->buffer && send->count;
    if (!each->varies && (send->count != receive->count || !send->count))
        return false;
    if (send_use == receive_use)
        return send->buffer == receive->buffer && send->counts == receive->counts;
    return one->count && blocks_count(each, rank)
           && (uintptr_t)one->buffer
                  == (uintptr_t)each->buffer + displacement(each, rank) * each->element.size;
}

static bool is_valid_op(const struct collective_call *call)
{
    return mpi.Allreduce(MPI_IN_PLACE, nullptr, 0, call->receive.type, call->op, trial_comm)
           == MPI_SUCCESS;
}

bool call_check(struct collective_call *call, const struct collective *operation)
{
    const struct site_map *topology = call->topology;
    enum use send_use = use_here(call, operation->send);
    enum use receive_use = use_here(call, operation->receive);
    bool scatters = operation->send == USE_EACH_AT_ROOT;

    if (operation->rooted && (call->root < 0 || call->root >= topology->size))
        return false;
    if (operation->reduces && !is_valid_op(call))
        return false;
    if (blocks_in_place(scatters ? &call->receive : &call->send))
        *(scatters ? &receive_use : &send_use) = USE_NONE;
    /* MPI_Bcast does not look at the type of an empty buffer. */
    if (operation->send == USE_NONE && call->receive.count == 0)
        call->receive.type = MPI_BYTE;
    return (send_use == USE_NONE || check_blocks(&call->send, send_use, topology))
           && (receive_use == USE_NONE || check_blocks(&call->receive, receive_use, topology))
           && !is_aliased(call, send_use, receive_use);
}
