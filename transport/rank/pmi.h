/* The library's own words with the PMI server, on MPICH's socket and between MPICH's requests.
 * Both calls end the rank if the server is gone. */
#ifndef TRANSPORT_RANK_PMI_H
#define TRANSPORT_RANK_PMI_H

#include <stdbool.h>

/* Send a whole line. Returns the socket, to wait on. */
int pmi_ask(const char *request);

/* Read what has come of the reply, without waiting. Returns true at its end. */
bool pmi_answered(int socket);

#endif
