/* Starting, describing and ending other processes. */
#ifndef COMMON_UTIL_PROCESS_H
#define COMMON_UTIL_PROCESS_H

#include "common/util/error.h"
#include "common/util/units.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { PROCESS_NULL = -1, PROCESS_CLOSED = -2 };

struct process_spec {
    const char *program; /* looked up in our own PATH if it has no slash; NULL for arguments[0] */
    char *const *arguments, *const *environment;
    const char *directory; /* NULL for ours */
    /* fds[i] becomes the child's descriptor i, or is one of the two above. It inherits no other. */
    const int *fds;
    size_t fd_count;
};

/* Start a process in a new process group, with default signal handling.
 * Returns its id, or -1 with `err` and errno set, also if the program could not be executed. */
pid_t process_spawn(const struct process_spec *spec, struct error *err);

/* After a fork: rearrange our own descriptors as a spec's `fds` would, leaving 3 and up to close on
 * exec only if `private` is set. */
void process_keep_fds(const int *fds, size_t count, int private);

/* After a fork: block no signal, and take note of children that end. */
void process_reset_signals(void);

/* Open /dev/null on whichever of 0, 1 and 2 is closed, so that no socket lands there. */
void process_fill_standard_fds(void);

/* Raise the limit on open descriptors as far as we may. Children of process_spawn() inherit it. */
void process_raise_fd_limit(void);

/* The same, and fail if fewer than `count` are then allowed. `err` lacks its advice. */
int process_need_fds(size_t count, struct error *err);

/* The name that ps and our log give us, for a program that is one part of a command. */
void process_set_name(const char *name);

/* As by Ctrl-Z. */
int process_is_stopped(pid_t pid);

/* When it started, in ticks since the boot, or 0. That tells it from a later one with its id. */
uint64_t process_start_time(pid_t pid);
bool process_is_alive(pid_t pid, uint64_t start_time);

/* Start a thread that takes no signals. Returns 0, or -1 with errno set. */
int process_start_thread(pthread_t *thread, void *(*function)(void *), void *context);

/* Become the parent of any orphan among our descendants. */
void process_adopt_orphans(void);

/* End a child of process_spawn() and reap it. It gets SIGTERM and a moment. So does its process
 * group if `with_group` is set, unless the child has ended by itself. */
void process_end(pid_t pid, bool with_group);

/* Kill and reap every child, and then those whom that orphans, until none is left. Gives up after
 * a few seconds on one that the kernel will not let go. */
void process_kill_descendants(void);

/* The number of the signal called "USR1" or the like, or 0. Numbers differ between machines. */
int process_find_signal(const char *name);

/* "SIGSEGV (Segmentation fault)". */
struct short_text process_describe_signal(int number);

/* From a wait status: "status 3", or the signal as above. */
struct short_text process_describe_end(int status);

/* Why a process failed: the last line in the file `messages`, which took its output, or else how
 * `who` ended. */
void process_explain_end(const char *who, int messages, int status, struct error *why);

#endif
