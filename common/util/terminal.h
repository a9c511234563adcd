/* The user's terminal, which ssh's questions share with gridrun.
 *
 * ssh runs under the coordinator, which has no controlling terminal, so it asks through a program
 * of ours that opens the terminal by name. That program locks the terminal while it asks: questions
 * from several sites then come one at a time, and nothing else reads the answer. */
#ifndef COMMON_UTIL_TERMINAL_H
#define COMMON_UTIL_TERMINAL_H

/* The environment variable that gives the terminal's path to that program. */
#define TERMINAL_VARIABLE "GRIDRUN_TERMINAL"

/* Remember the terminal, if this process is in the foreground of one. Call it before any fork. */
void terminal_find(void);

/* nullptr if there is none. */
const char *terminal_path(void);

/* Keep ssh from asking questions. Returns a descriptor, which the caller closes to allow them
 * again; -1 if there is no terminal; or TERMINAL_BUSY if a question is being asked. */
enum { TERMINAL_BUSY = -2 };
int terminal_hold(void);

bool terminal_is_asking(void);

#endif
