/* Child processes: starting them, capturing what they write, and reaping them. */
#ifndef COMMON_UTIL_SUBPROCESS_H
#define COMMON_UTIL_SUBPROCESS_H

#include "common/util/units.h"

#include <sys/types.h>

/* What a child's descriptor can be, other than one of ours. All entries of PROCESS_SOCKET share one
 * socket, and all of PROCESS_CAPTURE one file. */
enum {
    PROCESS_NULL = -1,
    PROCESS_CLOSED = -2,
    PROCESS_SOCKET = -3,  /* a socket to us */
    PROCESS_CAPTURE = -4, /* a file in memory */
};

struct process_spec {
    const char
        *program; /* looked up in our own PATH if it has no slash; nullptr for arguments[0] */
    char *const *arguments, *const *environment;
    const char *directory; /* nullptr for ours */
    const int *fds;        /* fds[i] becomes the child's descriptor i. It inherits no other. */
    size_t fd_count;
    /* The child stays in our process group, which may have the terminal, and is killed if we
     * die. */
    bool in_foreground;
    /* If set, this is called in the child just before the program. Returns 0, or -1 with errno
     * set. */
    int (*prepare)(const void *context);
    const void *context;
};

struct subprocess {
    pid_t pid;
    int socket, capture; /* the caller's to close; -1 unless they were asked for */
};

/* Start a process, by default in a new process group, with default signal handling. On failure,
 * also if the program could not be executed, all three members are -1, and `err` and errno are set.
 */
struct subprocess subprocess_start(const struct process_spec *spec, struct error *err);

/* Start one, wait for it, and return what was captured, to free; or nullptr with `err` set, as when
 * that is more than `limit` bytes. `*status` is its wait status, or -1 if we ignore SIGCHLD. */
char *subprocess_run(const struct process_spec *spec, size_t limit, int *status, struct error *err);

/* Reap a child within `seconds`, which may be INFINITY. Returns its wait status; or -1 if it has
 * not ended, or `pid` is no child. */
int subprocess_wait(pid_t pid, double seconds);

/* Reap any child that has ended. Returns its id, or 0 if none has. `status` may be nullptr. */
pid_t subprocess_reap(int *status);

/* End a child and reap it: SIGTERM, and SIGKILL a moment later. With `with_group` the signals go to
 * its process group. None is sent if the child has already ended. */
void subprocess_end(pid_t pid, bool with_group);

/* Become the parent of any orphan among our descendants. */
void subprocess_adopt_orphans(void);

/* Kill and reap every child, and then the orphans that we adopt from them, until none is left.
 * Gives up after a few seconds on a process that does not die. */
void subprocess_kill_all(void);

/* After a fork: rearrange our own descriptors as a spec's `fds` would, except that PROCESS_SOCKET
 * and PROCESS_CAPTURE are not supported. Those from 3 up close on exec if `private` is set. */
void subprocess_keep_fds(const int *fds, size_t count, bool private);

/* A file in memory to which any number of children can append, or -1. */
int subprocess_create_capture(void);

/* The last `limit` bytes of such a file, or of any other, as text to free. */
char *subprocess_read_tail(int capture, size_t limit);

/* What such a file has gained since any process last asked this, as text to free. */
char *subprocess_take_news(int capture);

/* From a wait status: "status 3", or "SIGSEGV (Segmentation fault)". */
struct short_text subprocess_describe_end(int status);

/* Why a child failed: the last line that was captured, or else how `who` ended. */
void subprocess_explain_end(const char *who, int capture, int status, struct error *why);

#endif
