/* The coordinator's connection to the front end (launcher/front/front_end.h), and what it knows of
 * the user there. It lasts through every attempt at the job. */
#ifndef LAUNCHER_RUN_FRONT_LINK_H
#define LAUNCHER_RUN_FRONT_LINK_H

#include "common/io/channel.h"

/* The coordinator sends the front end frames on a socket: the sites' output records
 * (gass/output/output_record.h), and these. The front end sends one byte for each signal that it
 * gets, with SIGPIPE for output that has no reader. */
enum front_frame {
    FRONT_MESSAGE = 16, /* a line for the user */
    FRONT_PROGRESS,     /* a progress line that replaces the last; empty to erase it */
    FRONT_RECORDED,     /* the id of a job whose record has been made */
    FRONT_RELEASED,     /* its ranks have been started */
    FRONT_EXIT,         /* the last frame: its number is the exit status, its body any message */
    FRONT_DETACHED,     /* the last frame with --detach: its body is the job's id */
};

struct front_link {
    struct channel *channel; /* nullptr once the front end has gone */
    double began;            /* on the monotonic clock */
    bool wants_output, is_stopped;
    bool lacks_output;   /* some output that it should have printed is lost */
    bool user_cancelled; /* the cancel need not be the job's first failure */
};

/* Send a frame of text, if the front end is still there. */
void front_link_send(struct front_link *front, uint32_t type, uint32_t number, const char *text);

#endif
