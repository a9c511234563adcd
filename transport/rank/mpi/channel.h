/* Messages among the ranks of a communicator that the program cannot intercept. Opening a channel
 * takes no communication and no context id. */
#ifndef TRANSPORT_RANK_MPI_CHANNEL_H
#define TRANSPORT_RANK_MPI_CHANNEL_H

#include "transport/rank/mpi/data.h"
#include "transport/rank/mpi/topology.h"

/* Between two ranks, the messages of one lane arrive in order, and lanes are independent. */
enum { CHANNEL_LANES = 64 };

struct channel {
    MPI_Comm comm;
    const struct topology *topology;
    int context; /* equal on all ranks of `comm`, and different for a rank's other communicators */
};

/* Called once by every rank, at the start of MPI. Talks only within the site. */
void channel_start(void);

struct channel channel_open(MPI_Comm comm, const struct topology *topology);

/* Start a transfer, as MPI_Isend and MPI_Irecv do. */
int channel_send(const struct channel *channel, int peer, int lane, struct data data,
                 MPI_Request *request);
int channel_receive(const struct channel *channel, int peer, int lane, struct data data,
                    MPI_Request *request);

#endif
