/* Being woken by traffic within the site. UCX offers that, but a context that asks for it loses
 * every transport that cannot signal. So this only notes the sockets of UCX's TCP transport. */
#ifndef TRANSPORT_RANK_UCX_WAKEUP_H
#define TRANSPORT_RANK_UCX_WAKEUP_H

struct wakeup {
    int fd;           /* readable while a socket needs the worker; -1 if there is none */
    bool hears_nodes; /* all traffic from other nodes makes `fd` readable */
};

/* Put these around the creation of a worker, on its thread. */
void wakeup_begin(struct wakeup *wakeup);
void wakeup_end(void);

void wakeup_clear(struct wakeup *wakeup);

#endif
