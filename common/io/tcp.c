#include "common/io/tcp.h"

#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/param.h>
#include <sys/socket.h>

static size_t less(size_t whole, size_t part)
{
    return whole > part ? whole - part : 0;
}

/* The kernel counts its own bookkeeping against the buffer too. */
static size_t find_buffer_room(int socket)
{
    uint32_t memory[SK_MEMINFO_VARS] = {};

    if (getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) < 0)
        return SIZE_MAX;
    return less(memory[SK_MEMINFO_SNDBUF], memory[SK_MEMINFO_WMEM_QUEUED]) / 8 * 7;
}

struct tcp_state tcp_ask(int socket)
{
    struct tcp_info info = {};

    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
        return (struct tcp_state){};
    /* An old kernel leaves the later fields at zero. */
    size_t congestion = (size_t)info.tcpi_snd_cwnd * info.tcpi_snd_mss;
    size_t window = info.tcpi_snd_wnd ? MIN(congestion, info.tcpi_snd_wnd) : congestion;
    size_t ahead = (size_t)info.tcpi_unacked * info.tcpi_snd_mss + info.tcpi_notsent_bytes;
    size_t room = less(window, ahead), buffer_room = room ? find_buffer_room(socket) : 0;
    uint32_t least = info.tcpi_min_rtt ? MIN(info.tcpi_min_rtt, info.tcpi_rtt) : info.tcpi_rtt;
    return (struct tcp_state){
        .least_round_trip = least / 1e6,
        .round_trip = info.tcpi_rtt / 1e6,
        .window = window,
        .room = MIN(room, buffer_room),
        .is_opening = info.tcpi_snd_cwnd < info.tcpi_snd_ssthresh && buffer_room >= room
                      && !info.tcpi_total_retrans && congestion < (2 << 20),
        .acknowledged_bytes = info.tcpi_bytes_acked,
        .segments = info.tcpi_segs_out,
        .repeated_segments = info.tcpi_total_retrans,
    };
}

void tcp_limit_backlog(int socket, int bytes)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

void tcp_stamp_arrivals(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
}
