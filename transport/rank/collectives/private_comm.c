#include "transport/rank/collectives/private_comm.h"

#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/private_tag.h"

thread_local struct mark mark;

/* Shared memory bypasses UCX, and with it mark_tag(). Within a site every private_comm therefore
 * uses this communicator, and tags keep their messages apart. */
static MPI_Comm site_comm;

struct peer_address {
    MPI_Comm comm;
    int rank, tag;
};

void private_comm_start(void)
{
    MPI_Group world;

    mpi.Comm_group(MPI_COMM_WORLD, &world);
    mpi.Comm_create_group(MPI_COMM_WORLD, site_map_site_group(), 0, &site_comm);
    mpi.Comm_set_errhandler(site_comm, MPI_ERRORS_RETURN);
    mpi.Group_free(&world);
}

static struct peer_address begin_transfer(const struct private_comm *channel, int peer, int lane)
{
    if (channel->topology->site_rank[peer] != MPI_UNDEFINED)
        return (struct peer_address){site_comm, channel->topology->site_rank[peer],
                                     channel->context * CHANNEL_LANES + lane};
    mark.wanted = true;
    return (struct peer_address){channel->comm, peer, lane};
}

static int end_transfer(int result)
{
    if (mark.wanted && result == MPI_SUCCESS)
        process_fail("this MPICH does not hand its messages to UCX as gridrun's collectives "
                     "expect; run with --collectives native");
    mark.wanted = false;
    return result;
}

int private_comm_send(const struct private_comm *channel, int peer, int lane, struct data data,
                      MPI_Request *request)
{
    struct peer_address to = begin_transfer(channel, peer, lane);

    return end_transfer(
        mpi.Isend_c(data.base, data.count, data.element->type, to.rank, to.tag, to.comm, request));
}

int private_comm_receive(const struct private_comm *channel, int peer, int lane, struct data data,
                         MPI_Request *request)
{
    struct peer_address from = begin_transfer(channel, peer, lane);

    return end_transfer(mpi.Irecv_c(data.base, data.count, data.element->type, from.rank, from.tag,
                                    from.comm, request));
}

/* MPI has no call that tells a context id, but a receive shows it to mark_tag(). This receive is on
 * a lane that nothing is sent on. */
struct private_comm private_comm_open(MPI_Comm comm, const struct site_map *topology)
{
    struct private_comm channel = {.comm = comm, .topology = topology};
    MPI_Request request;

    private_comm_receive(&channel, topology->remote_rank, CHANNEL_LANES, data_bytes(nullptr, 0),
                         &request);
    channel.context = mark.context;
    mpi.Cancel(&request);
    mpi.Wait(&request, MPI_STATUS_IGNORE);
    return channel;
}
