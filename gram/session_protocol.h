/* How root starts gridrun-session, the program that acts under a user's account. */
#ifndef GRAM_SESSION_PROTOCOL_H
#define GRAM_SESSION_PROTOCOL_H

#include "common/util/schema.h"

#define SESSION_PROGRAM "gridrun-session"

/* The PATH of an account that has none of its own. */
#define LOGIN_PATH "/usr/local/bin:/usr/bin:/bin"

/* With --session, the client is on descriptor 0, the monitor (gram/monitor_client.h) on 3, and a
 * struct session_settings, as JSON, on 4. */
enum { SESSION_SETTINGS_FD = 4 };
struct session_settings {
    const char *config_path, *config_text;
    const char *subject, *host_subject;
    bool may_act;
    const char *folder; /* the account's part of the spool */
    int port;
};
extern const struct schema session_settings_schema;

#endif
