/* Which one process owns a folder, and whether it still lives, for hosts that share the folder. It
 * needs no locks, no agreement between clocks and no room for data, and it sees through the caches
 * of NFS.
 *
 * Owners are numbered, and all state is kept as empty files in the folder:
 *
 *   owner.N                     made exclusively, so one process wins it. The highest N counts. Its
 *                               time is the heartbeat, and is 0 once the owner has let go
 *   owner.N.is.PROCESS          who that is
 *   owner.N.seen.BOOT.BEAT.AT   another host's note of when it first saw this heartbeat
 *
 * On the owner's host the process table decides, also after a reboot. Any other host can only see
 * that the heartbeat stands still, and times that on its own clock, from its first look. */
#ifndef COMMON_UTIL_OWNER_H
#define COMMON_UTIL_OWNER_H

#include "common/util/error.h"

#include <limits.h>
#include <sys/types.h>

/* A healthy owner is never silent for this long, unless its host or the file system stalls. */
enum { OWNER_LATE_SECONDS = 3 };

enum owner_state {
    OWNER_NEVER,     /* nobody has claimed the folder */
    OWNER_GONE,      /* it let go, died, or has been silent for longer than the caller's patience */
    OWNER_HERE,      /* it lives on this host */
    OWNER_ELSEWHERE, /* it is on another host, and may live */
};

struct owner_status {
    enum owner_state state;
    char host[HOST_NAME_MAX + 1]; /* for messages; may be empty */
    pid_t pid;                    /* of use only for OWNER_HERE */
    /* For an owner on another host: for how many seconds this host has known of no new heartbeat;
     * and whether the last one is recent by our clock, which is a hint and no proof. */
    double silence;
    bool seems_recent;
};

/* Find out who owns the folder, without waiting. `patience` is the silence, in seconds, after which
 * an owner counts as gone. A folder that cannot be read counts as OWNER_ELSEWHERE, since callers
 * delete what has no owner. */
struct owner_status owner_look(const char *folder, double patience);

/* Become the owner, unless the present one may still be alive. Returns 1 with `*owner` set, 0 if
 * there is another, or -1 with `err` set. Before it replaces a silent owner, it waits
 * OWNER_LATE_SECONDS more for a heartbeat. */
struct owner;
int owner_claim(const char *folder, double patience, struct owner **owner, struct error *err);

/* After a fork, call this in both processes with what fork() returned. The child is then the owner.
 * In the parent, `owner` is freed. The heartbeat must not have been started yet. */
void owner_pass_to_child(struct owner *owner, pid_t forked);

/* The N of owner.N, which is higher than that of every earlier owner of the folder. */
unsigned long owner_number(const struct owner *owner);

/* Start a thread that beats once a second. An owner that keeps the folder for long must call
 * this. */
void owner_start_heartbeat(struct owner *owner);

/* Whether the heartbeat has found that another process took us for gone and replaced us. The caller
 * must then write no more in the folder. */
bool owner_is_replaced(const struct owner *owner);

/* Give up the folder and free `owner`. Close the folder's files first, so that other hosts read all
 * that was written. Accepts nullptr. */
void owner_release(struct owner *owner);

#endif
