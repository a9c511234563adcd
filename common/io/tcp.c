#include "common/io/tcp.h"

#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/socket.h>

static struct tcp_info ask_tcp(int socket)
{
    struct tcp_info info = {0};

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

unsigned tcp_round_trip(int socket)
{
    return ask_tcp(socket).tcpi_rtt;
}

static size_t window_of(const struct tcp_info *info)
{
    return (size_t)info->tcpi_snd_cwnd * info->tcpi_snd_mss;
}

size_t tcp_window(int socket)
{
    struct tcp_info info = ask_tcp(socket);

    return window_of(&info);
}

void tcp_limit_backlog(int socket, int bytes)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

bool tcp_sends_at_once(int socket, size_t size)
{
    struct tcp_info info = ask_tcp(socket);
    uint64_t ahead = (uint64_t)info.tcpi_unacked * info.tcpi_snd_mss + info.tcpi_notsent_bytes;
    uint32_t memory[SK_MEMINFO_VARS] = {0};

    if (ahead + size > MIN(window_of(&info), info.tcpi_snd_wnd))
        return false;
    getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory});
    return memory[SK_MEMINFO_WMEM_QUEUED] + size < memory[SK_MEMINFO_SNDBUF];
}
