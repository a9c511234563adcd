/* gridrun's front end: the process that the user's shell knows. It alone touches the terminal and
 * may block on it. The job belongs to a coordinator, a child in a session of its own, so Ctrl-Z
 * does not stop the heartbeats, and however the front end dies the job is cancelled in good order.
 */
#ifndef LAUNCHER_FRONT_FRONT_END_H
#define LAUNCHER_FRONT_FRONT_END_H

#include "launcher/cli/options.h"

/* The coordinator sends the front end frames on a socket: the sites' output records
 * (gass/output/output_record.h), and these. The front end sends one byte for each signal that it
 * gets, with SIGPIPE for output that has no reader. */
enum front_frame {
    FRONT_MESSAGE = 16, /* a line for the user */
    FRONT_PROGRESS,     /* a line to show until the next, or nothing */
    FRONT_RECORDED,     /* the id of a job whose record has been made */
    FRONT_RELEASED,     /* its ranks have been started */
    FRONT_EXIT,         /* the last: its number is the exit status, and its body any message */
    FRONT_DETACHED,     /* the last instead: its body is the job's id */
};

/* Run the job. Returns gridrun's exit status, having said all there is to say; or -1 with `err` set
 * if nothing was started. */
int front_run(const struct options *options, struct job *job, struct error *err);

#endif
