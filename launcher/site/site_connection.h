/* The coordinator's HTTP/2 connection to one site, made again whenever it breaks or falls silent.
 */
#ifndef LAUNCHER_SITE_SITE_CONNECTION_H
#define LAUNCHER_SITE_SITE_CONNECTION_H

#include "common/io/http.h"
#include "launcher/run/run.h"
#include "launcher/site/sites_conf.h"

#include <openssl/ssl.h>

struct site_connection_handlers {
    /* Requests can be made. They are sent only once the site has proved who it is. After widening,
     * this is called again with no `broke` before it, and earlier streams fail. */
    void (*opened)(void *context, struct http *http);
    /* The connection broke, and its streams will fail. `reached` means that the site's port had
     * answered. Another attempt follows unless the handler closes the connection. */
    void (*broke)(void *context, enum failure_reason reason, bool reached, const char *why);
};

/* Connects with `tls`, which may be nullptr, or through ssh, from the loop. */
struct site_connection *site_connection_open(struct run *run, unsigned site,
                                             const struct site_route *route, SSL_CTX *tls,
                                             const struct site_connection_handlers *handlers,
                                             void *context);

/* Call once the site has the job. Later connections alternate between the launcher `key`, which
 * works after the proxy expires, and the proxy, which works after the job's manager has gone. */
void site_connection_use_key(struct site_connection *connection, const char *key);

/* Call when much data is moving. If the site has the job and a port, try once for each connection
 * to replace it with a wide one (launcher/site/stripe_dial.h). */
void site_connection_widen(struct site_connection *connection);

/* Give up widening, for good. */
void site_connection_keep(struct site_connection *connection);

/* nullptr while there is none. */
struct http *site_connection_http(const struct site_connection *connection);

/* How far the present attempt to connect has come. SITE_LOGGING_IN means that ssh is running, and
 * SITE_AUTHENTICATED that the site has proved who it is. */
enum site_reach { SITE_UNREACHED, SITE_PORT_OPEN, SITE_LOGGING_IN, SITE_AUTHENTICATED };
enum site_reach site_connection_reach(const struct site_connection *connection);

/* As ssh_is_busy() and ssh_bytes_installed() of launcher/site/ssh_login.h. */
bool site_connection_is_busy(const struct site_connection *connection);
uint64_t site_connection_bytes_installed(const struct site_connection *connection);

/* Whether the site refused our ssh login, so that no other is tried. */
bool site_connection_is_refused(const struct site_connection *connection);

/* Set `err` to a message for the user on why a channel to a site failed. */
enum failure_reason site_connection_explain(const struct channel *channel, const char *host,
                                            int port, const char *why, struct error *err);

/* Drop the present connection, as if it broke, and make another. */
void site_connection_renew(struct site_connection *connection);

/* Call once a second, once the site should be sending heartbeats. */
void site_connection_tick(struct site_connection *connection);

/* Send what is waiting, if the site was reached, and free. Accepts nullptr. */
void site_connection_close(struct site_connection *connection);

#endif
