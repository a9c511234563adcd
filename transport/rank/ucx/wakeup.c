#include "transport/rank/ucx/wakeup.h"

#include "transport/rank/rank_process.h"

#include <string.h>
#include <sys/epoll.h>
#include <uct/api/uct.h>
#include <unistd.h>

static const char library[] = "libuct.so.0";

static thread_local struct wakeup *noting;

static bool stays_in_node(const char *transport)
{
    static const char *const names[] = {"self", "posix",     "sysv",     "xpmem",   "cma",
                                        "knem", "cuda_copy", "cuda_ipc", "gdr_copy"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(transport, names[i]) == 0)
            return true;
    return false;
}

/* The transport keeps its sockets in an epoll set, which needs no arming. */
static bool watch_tcp(uct_iface_h interface)
{
    typeof(&uct_iface_event_fd_get) get_fd = process_find("uct_iface_event_fd_get", library);
    int fd;

    if (noting->fd < 0)
        noting->fd = epoll_create1(EPOLL_CLOEXEC);
    return get_fd && get_fd(interface, &fd) == UCS_OK
           && epoll_ctl(noting->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN})
                  == 0;
}

PROCESS_EXPORT ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker,
                                           const uct_iface_params_t *params,
                                           const uct_iface_config_t *config, uct_iface_h *iface_p)
{
    typeof(&uct_iface_open) open = process_find("uct_iface_open", library);
    ucs_status_t status = open ? open(md, worker, params, config, iface_p) : UCS_ERR_UNSUPPORTED;

    if (status != UCS_OK || !noting || !(params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE))
        return status;
    const char *transport = params->mode.device.tl_name;
    noting->hears_nodes &=
        strcmp(transport, "tcp") == 0 ? watch_tcp(*iface_p) : stays_in_node(transport);
    return status;
}

void wakeup_begin(struct wakeup *wakeup)
{
    *wakeup = (struct wakeup){.fd = -1, .hears_nodes = true};
    noting = wakeup;
}

void wakeup_end(void)
{
    if (noting)
        noting->hears_nodes &= noting->fd >= 0;
    noting = nullptr;
}

void wakeup_clear(struct wakeup *wakeup)
{
    if (wakeup->fd >= 0)
        close(wakeup->fd);
    wakeup->fd = -1;
}
