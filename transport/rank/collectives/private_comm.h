/* Messages among the ranks of a communicator that the program cannot intercept. Opening a
 * private_comm takes no communication and no context id. */
#ifndef TRANSPORT_RANK_COLLECTIVES_PRIVATE_COMM_H
#define TRANSPORT_RANK_COLLECTIVES_PRIVATE_COMM_H

#include "transport/rank/collectives/data.h"
#include "transport/rank/collectives/site_map.h"

/* Between two ranks, the messages of one lane arrive in order, and lanes are independent. */
enum { CHANNEL_LANES = 64 };

struct private_comm {
    MPI_Comm comm;
    const struct site_map *topology;
    int context; /* equal on all ranks of `comm`, and different for a rank's other communicators */
};

/* Called once by every rank, at the start of MPI. Talks only within the site. */
void private_comm_start(void);

struct private_comm private_comm_open(MPI_Comm comm, const struct site_map *topology);

/* Start a transfer, as MPI_Isend and MPI_Irecv do. */
int private_comm_send(const struct private_comm *channel, int peer, int lane, struct data data,
                      MPI_Request *request);
int private_comm_receive(const struct private_comm *channel, int peer, int lane, struct data data,
                         MPI_Request *request);

#endif
