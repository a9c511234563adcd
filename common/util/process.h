/* This process, and what the kernel says of any other. Children are in common/util/subprocess.h. */
#ifndef COMMON_UTIL_PROCESS_H
#define COMMON_UTIL_PROCESS_H

#include "common/util/error.h"
#include "common/util/units.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

/* After a fork: block no signal, and stop ignoring SIGCHLD, so that children can be waited for. */
void process_reset_signals(void);

/* Open /dev/null on whichever of 0, 1 and 2 is closed, so that no socket lands there. */
void process_fill_standard_fds(void);

/* Raise the limit on open descriptors as far as we may. Children inherit it. */
void process_raise_fd_limit(void);

/* The same, and fail if fewer than `count` are then allowed. The caller adds to `err` who needs
 * them, and what to do. */
int process_need_fds(size_t count, struct error *err);

/* Set the name that ps and our log show, for a helper program that should appear under its
 * command's name. */
void process_set_name(const char *name);

/* Whether the process is stopped, as by Ctrl-Z. */
int process_is_stopped(pid_t pid);

/* When the process started, in ticks since boot, or 0. This tells it from a later process with the
 * same id. */
uint64_t process_start_time(pid_t pid);
bool process_is_alive(pid_t pid, uint64_t start_time);

/* Start a thread that takes no signals. Returns 0, or -1 with errno set. */
int process_start_thread(pthread_t *thread, void *(*function)(void *), void *context);

/* The number of the signal called "USR1" or the like, or 0. Numbers differ between machines. */
int process_find_signal(const char *name);

/* The standard name of a signal that a user wrote as "USR1", "SIGUSR1" or 10; or nullptr with `err`
 * set. */
const char *process_read_signal(const char *text, struct error *err);

/* "SIGSEGV (Segmentation fault)". */
struct short_text process_describe_signal(int number);

#endif
