/* Reaching a site through the user's own ssh, which runs "gridagent --stdio" there. */
#ifndef LAUNCHER_SITE_SSH_LOGIN_H
#define LAUNCHER_SITE_SSH_LOGIN_H

#include "common/io/http.h"
#include "launcher/site/sites_conf.h"

struct ssh_login {
    struct channel *channel; /* belongs to the connection; ssh is ended with it */
    int messages;            /* a file in memory that takes ssh's stderr */
    const struct site_route *route;
};

/* Start ssh, and return the HTTP/2 connection over it, which closes if ssh cannot be run. Unless
 * `may_ask`, a login that needs an answer from the user fails. `route` must outlive `login`. */
struct http *ssh_open(struct ssh_login *login, struct event_base *loop,
                      const struct site_route *route, bool may_ask,
                      const struct http_handlers *handlers, void *context);

/* Set `err` to a message for the user on why the connection closed. */
void ssh_explain(const struct ssh_login *login, const struct http *http, struct error *err);

/* Whether ssh failed to authenticate the user or the host. Trying again soon will not help. */
bool ssh_is_refused(const struct ssh_login *login, const struct http *http);

/* Call just before the connection is dropped. Counts a refusal (launcher/site/ssh_refusals.h). Does
 * nothing if the connection is not through ssh. */
void ssh_clear(struct ssh_login *login, const struct http *http);

#endif
