/* A library to preload behind the rank library. It changes one bit of long messages, in the layer
 * that $SABOTAGE names, at the site $SABOTAGE_SITE or else at all:
 *
 *   vendor       what the rank library hands on to UCX for other ranks
 *   mixed        the same, but only in a job that also uses the gateway
 *   tcp          what is written to the gateway
 *   collectives  what gridrun's collectives send; nothing else here calls PMPI_Isend_c
 *   direct       what any MPI's MPI_Bcast delivers, in a direct job
 *   carried      the same in a carried job */
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>

/* Longer than any header, and than the messages with which MPICH sets itself up. */
enum { LONG_BYTES = 8192 };

#define NEXT(name) ((typeof(&(name)))dlsym(RTLD_NEXT, #name))

static bool is_chosen(const char *layer)
{
    const char *chosen = getenv("SABOTAGE"), *site = getenv("SABOTAGE_SITE");
    const char *here = getenv("GRIDRUN_SITE");

    return chosen && strcmp(chosen, layer) == 0 && (!site || (here && strcmp(site, here) == 0));
}

/* The copy is never freed: the send may outlast the call. */
static void *spoil(const void *data, size_t size)
{
    char *copy = malloc(size);

    if (!copy)
        abort();
    memcpy(copy, data, size);
    copy[size / 2] ^= 1;
    return copy;
}

/* Even under --route tcp, a rank sends to itself through UCX. */
static ucp_address_t *own_address;
static size_t own_address_size;
static ucp_ep_h own_endpoint;

ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address_p,
                                    size_t *address_length_p)
{
    if (!own_address)
        NEXT(ucp_worker_get_address)(worker, &own_address, &own_address_size);
    return NEXT(ucp_worker_get_address)(worker, address_p, address_length_p);
}

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p)
{
    ucs_status_t status = NEXT(ucp_ep_create)(worker, params, ep_p);

    if (own_address && memcmp(params->address, own_address, own_address_size) == 0)
        own_endpoint = *ep_p;
    return status;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t *param)
{
    bool is_bytes = !(param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE)
                    || param->datatype == ucp_dt_make_contig(1);

    if (is_bytes && ep != own_endpoint && count >= LONG_BYTES
        && (is_chosen("vendor") || (is_chosen("mixed") && getenv("GRIDRUN_GATEWAY_FD"))))
        buffer = spoil(buffer, count);
    return NEXT(ucp_tag_send_nbx)(ep, buffer, count, tag, param);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    const char *gateway = getenv("GRIDRUN_GATEWAY_FD");

    if (!is_chosen("tcp") || !gateway || fd != strtol(gateway, nullptr, 10) || !message->msg_iovlen)
        return NEXT(sendmsg)(fd, message, flags);
    struct iovec parts[message->msg_iovlen];
    struct msghdr spoilt = *message;
    void *copy = nullptr;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        parts[i] = message->msg_iov[i];
        if (!copy && parts[i].iov_len >= LONG_BYTES)
            parts[i].iov_base = copy = spoil(parts[i].iov_base, parts[i].iov_len);
    }
    spoilt.msg_iov = parts;
    ssize_t sent = NEXT(sendmsg)(fd, &spoilt, flags);
    free(copy);
    return sent;
}

int PMPI_Isend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request *request)
{
    size_t size = datatype == MPI_BYTE ? count : datatype == MPI_UNSIGNED ? 4 * count : 0;

    if (size >= LONG_BYTES && is_chosen("collectives"))
        buf = spoil(buf, size);
    return NEXT(PMPI_Isend_c)(buf, count, datatype, dest, tag, comm, request);
}

/* Its handles are wide enough for Open MPI. */
int broadcast(char *buffer, int count, intptr_t type, int root, intptr_t comm) __asm__("MPI_Bcast");

int broadcast(char *buffer, int count, intptr_t type, int root, intptr_t comm)
{
    typeof(&broadcast) next = dlsym(RTLD_DEFAULT, "PMPI_Bcast");
    int result = next(buffer, count, type, root, comm);

    if (count >= LONG_BYTES && is_chosen(getenv("GRIDRUN_CARRIER") ? "carried" : "direct"))
        buffer[0] ^= 1;
    return result;
}
