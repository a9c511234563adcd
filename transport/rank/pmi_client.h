/* The library's own words with the PMI server, on MPICH's socket and between MPICH's requests.
 * These calls end the rank if the server is gone. */
#ifndef TRANSPORT_RANK_PMI_CLIENT_H
#define TRANSPORT_RANK_PMI_CLIENT_H

#include <stdbool.h>

/* Send a whole line. Returns the socket, to wait on. */
int pmi_ask(const char *request);

/* Read what has come of the reply, without waiting. Returns true at its end. */
bool pmi_answered(int socket);

/* Other ranks see the value after the next barrier. Neither string may hold a blank. */
void pmi_put(const char *key, const char *value);

/* Whether any rank put `key` before the last barrier. */
bool pmi_has(const char *key);

/* False once an earlier process has shut the socket down, as MPICH 4 does when it ends. */
bool pmi_is_open(void);

#endif
