/* Reaching a site through the user's own ssh, which runs "gridagent --stdio" there, and first
 * installs gridrun if the site lacks it. */
#ifndef LAUNCHER_SITE_SSH_LOGIN_H
#define LAUNCHER_SITE_SSH_LOGIN_H

#include "common/io/http.h"
#include "launcher/site/sites_conf.h"

struct ssh_request {
    const struct site_route *route; /* must outlive the login */
    bool may_ask;                   /* if not, a login that needs an answer from the user fails */
    bool with_urls;                 /* the site will transfer URLs */
    /* Gets each line that ssh prints while the login waits, such as where to approve it. */
    void (*show)(void *context, const char *line);
};

struct ssh_login {
    struct channel *channel; /* belongs to the connection; ssh is ended with it */
    int messages;            /* a file in memory that takes ssh's stderr */
    struct ssh_request request;
    void *context;
    struct task *watcher;
    double busy_until; /* on the monotonic clock */
    uint64_t received_at_watch;
};

/* Start ssh, and return the HTTP/2 connection over it, which closes if ssh cannot be run. */
struct http *ssh_open(struct ssh_login *login, struct event_base *loop,
                      const struct ssh_request *request, const struct http_handlers *handlers,
                      void *context);

/* Whether the site's gridrun has answered. */
bool ssh_has_begun(const struct ssh_login *login);

/* Whether time should not count against the site just now: ssh waits for the user, or gridrun is
 * being installed. False if the connection is not through ssh. */
bool ssh_is_busy(const struct ssh_login *login);

/* How much of gridrun has been sent, while it is being installed; otherwise 0. */
uint64_t ssh_bytes_installed(const struct ssh_login *login);

/* Set `err` to a message for the user on why the connection closed. */
void ssh_explain(const struct ssh_login *login, struct error *err);

/* Whether ssh failed to authenticate the user or the host. Trying again soon will not help. */
bool ssh_is_refused(const struct ssh_login *login);

/* Call just before the connection is dropped. Counts a refusal (launcher/site/ssh_refusals.h). Does
 * nothing if the connection is not through ssh. */
void ssh_clear(struct ssh_login *login);

#endif
