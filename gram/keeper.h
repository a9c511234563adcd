/* What a session and its job managers ask of the monitor that started them. */
#ifndef GRAM_KEEPER_H
#define GRAM_KEEPER_H

#include "common/error.h"

/* A session starts with its client on 0, the monitor on 3, and its settings, as JSON, on 4. */
enum { KEEPER_FD = 3, SESSION_SETTINGS_FD = 4 };

enum keeper_verb { KEEPER_REGISTER, KEEPER_UNREGISTER, KEEPER_LOG };

/* Only KEEPER_REGISTER is answered: by a struct error, empty and carrying a socket, or the reason.
 */
struct keeper_request {
    enum keeper_verb verb;
    char text[1024];
};

/* Returns a listening socket. Each connection to it carries one message, with a TCP connection that
 * has asked the agent for this job. -1 with `err` set on failure. For the session alone. */
int keeper_register(const char *job, struct error *err);

void keeper_unregister(const char *job);

/* Add a line to the site's log. The monitor says whose it is. */
void keeper_log(const char *format, ...) PRINTF_LIKE(1);

#endif
