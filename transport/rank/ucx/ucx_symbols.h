/* The UCX functions that this library takes the place of. */
#ifndef TRANSPORT_RANK_UCX_UCX_SYMBOLS_H
#define TRANSPORT_RANK_UCX_UCX_SYMBOLS_H

#include <ucp/api/ucp.h>

#define REAL_FUNCTIONS(X)                                                                          \
    X(ucp_am_send_nb)                                                                              \
    X(ucp_am_send_nbx)                                                                             \
    X(ucp_disconnect_nb)                                                                           \
    X(ucp_dt_create_generic)                                                                       \
    X(ucp_dt_destroy)                                                                              \
    X(ucp_ep_create)                                                                               \
    X(ucp_ep_flush)                                                                                \
    X(ucp_ep_rkey_unpack)                                                                          \
    X(ucp_get_nb)                                                                                  \
    X(ucp_get_nbi)                                                                                 \
    X(ucp_init_version)                                                                            \
    X(ucp_mem_map)                                                                                 \
    X(ucp_mem_query)                                                                               \
    X(ucp_put)                                                                                     \
    X(ucp_put_nb)                                                                                  \
    X(ucp_put_nbi)                                                                                 \
    X(ucp_request_cancel)                                                                          \
    X(ucp_request_check_status)                                                                    \
    X(ucp_request_free)                                                                            \
    X(ucp_request_release)                                                                         \
    X(ucp_tag_msg_recv_nbx)                                                                        \
    X(ucp_tag_probe_nb)                                                                            \
    X(ucp_tag_recv_nbx)                                                                            \
    X(ucp_tag_send_nbx)                                                                            \
    X(ucp_tag_send_sync_nbx)                                                                       \
    X(ucp_worker_create)                                                                           \
    X(ucp_worker_destroy)                                                                          \
    X(ucp_worker_get_address)                                                                      \
    X(ucp_worker_progress)                                                                         \
    X(ucp_worker_release_address)                                                                  \
    X(ucp_worker_set_am_handler)                                                                   \
    X(ucp_worker_set_am_recv_handler)

struct real_functions {
#define REAL_MEMBER(name) typeof(&(name)) name; /* NOLINT(bugprone-macro-parentheses) */
    REAL_FUNCTIONS(REAL_MEMBER)
#undef REAL_MEMBER
};

/* Valid after real_load(). */
extern struct real_functions real;

/* Find the functions, once. Every use of UCX begins with a context or a datatype, so only the
 * wrappers that create those need call this. In a carried rank the link has filled them in. */
void real_load(void);

#endif
