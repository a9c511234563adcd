/* What root says to gridrun-preauth, the unprivileged program that reads new connections.
 *
 * It starts with its settings as JSON on descriptor 4, and answers on 3 with a struct
 * preauth_ready. Then it forks for each socket that it is passed there, which is quicker than
 * loading OpenSSL and the host key for each connection. It ends when no one has the other end open.
 *
 * On the passed socket, a monitor sends the client's address and connection, and gets back a struct
 * preauth_result. If the client is a user, the monitor then sends a struct error. That is either
 * empty and comes with the session's socket, or holds the reason for refusing. */
#ifndef GRAM_PREAUTH_PROTOCOL_H
#define GRAM_PREAUTH_PROTOCOL_H

#include "common/util/job_name.h"
#include "proxy/gsi_user.h"
#include "proxy/key_file.h"

#define PREAUTH_PROGRAM "gridrun-preauth"
#define PREAUTH_SERVE_OPTION "--preauth-server"
/* Instead of serving, log what trust_audit() finds, and fail if that is a problem. */
#define PREAUTH_CHECK_OPTION "--preauth-check"

enum { PREAUTH_CONTROL_FD = 3, PREAUTH_SETTINGS_FD };

struct preauth_settings {
    char *site, *trust;
    bool logs_times;
    struct host_files host;
    bool drops_root; /* for this account */
    uid_t uid;
    gid_t gid;
};
extern const struct schema preauth_settings_schema;

struct preauth_ready {
    char host_subject[1024];
    struct error failure; /* empty if it can serve */
    bool key_is_at_fault;
};

struct preauth_result {
    char job[JOB_NAME_MAX]; /* set if the connection, still unread, is for this job's manager */
    struct gsi_user user;   /* otherwise, the verified user */
};

#endif
