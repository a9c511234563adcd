/* What a session and its job managers ask of the monitor that started them. */
#ifndef GRAM_MONITOR_CLIENT_H
#define GRAM_MONITOR_CLIENT_H

#include "common/util/error.h"
#include "common/util/job_name.h"
#include "common/util/strv.h"

#include <stdint.h>

/* The socket to the monitor, which is open when a session starts. */
enum { MONITOR_FD = 3 };

enum monitor_verb {
    MONITOR_REGISTER,
    MONITOR_STARTED,
    MONITOR_ENDED,
    MONITOR_UNREGISTER,
    MONITOR_LOG,
    MONITOR_PLACED,
};

struct monitor_request {
    uint32_t verb;
    /* The job's ranks when it is registered, its nodes when it is placed, and its status when it
     * has ended. */
    uint32_t number;
    char job[JOB_NAME_MAX];
    /* With MONITOR_REGISTER, two strings in a row: the program, and the user's name for the job. */
    char text[1024];
};

/* Only MONITOR_REGISTER is answered. The answer carries the job's listening socket if the job is
 * admitted. Otherwise this says why not. */
struct monitor_refusal {
    int status; /* of HTTP */
    struct error why;
};

/* Each connection to a job's socket carries one message, which is one of these bytes. */
enum monitor_delivery {
    MONITOR_CALL = 'c',   /* with a TCP connection that has asked the agent for this job */
    MONITOR_CANCEL = 'x', /* from the site's administrator */
};

/* Register a job, if the site's limits allow it. Returns the job's listening socket, or -1 with
 * `refusal` set. Only the session may call this, not its managers. `name` may be nullptr. */
int monitor_register(const char *job, uint32_t ranks, const char *program, const char *name,
                     struct monitor_refusal *refusal);

/* Report a job's progress, for the site's log and its list of jobs. An ended job does not count
 * against any limit. `why` may be nullptr. */
void monitor_report_nodes(const char *job, const struct strv *nodes);
void monitor_report_start(const char *job);
void monitor_report_end(const char *job, int status, const char *why);

void monitor_unregister(const char *job);

/* Add a line to the site's log. The monitor prefixes the account's name. */
void monitor_log(const char *format, ...) PRINTF_LIKE(1);

#endif
