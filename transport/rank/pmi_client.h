/* The library's own requests to the node helper: see struct rank_request.
 * These calls end the rank if the server is gone. */
#ifndef TRANSPORT_RANK_PMI_CLIENT_H
#define TRANSPORT_RANK_PMI_CLIENT_H

/* Enter a barrier without waiting. Returns the socket on which its end is announced. */
int pmi_enter_barrier(bool is_last);

/* Whether that barrier has ended. Does not wait. */
bool pmi_barrier_has_ended(int socket);

/* Other ranks see the value after the next barrier. Neither string may hold a blank. */
void pmi_put(const char *key, const char *value);

/* Whether any rank put `key` before the last barrier. */
bool pmi_has(const char *key);

/* False once an earlier process has shut the socket down, as MPICH 4 does when it ends. */
bool pmi_is_open(void);

#endif
