/* Who a session acts for, and with what settings. Its job managers inherit this. */
#ifndef GRAM_LOGIN_H
#define GRAM_LOGIN_H

#include "gram/config.h"
#include "gram/session_protocol.h"
#include "rsl/contact.h"

struct login {
    struct agent_config *config;
    char *subject;
    bool may_act;
    enum site_kind kind; /* without an agent there is no port, registry or proxy */
    char *folder;        /* the account's part of the spool */
    char *host_subject;
    int port;
};

/* Read the session's settings, which the monitor wrote to `fd`. Returns nullptr with `err` set on
 * failure. */
struct login *login_read(int fd, struct error *err);

/* The folder of the job with this name, which the caller has checked. To free. */
char *login_job_folder(const struct login *login, const char *job);

/* Accepts nullptr. */
void login_destroy(struct login *login);

/* The account's store of pieces. To free. */
char *login_cache_folder(const struct login *login);

#endif
