/* A plain connection to a site with the user's proxy, for requests beside those of a coordinator.
 */
#ifndef LAUNCHER_TOOLS_SITE_CLIENT_H
#define LAUNCHER_TOOLS_SITE_CLIENT_H

#include "common/io/rest.h"

/* Starts to connect; requests can be made at once. If the site does not answer within ten seconds,
 * or the connection breaks, they fail. Returns nullptr with `err` set if the contact or the proxy
 * is at fault, or if the site has refused this process's ssh login before. */
struct site_client *site_client_open(struct event_base *loop, const char *contact,
                                     struct error *err);

/* Also fail the connection whenever the site has sent nothing for about this long. */
void site_client_limit_silence(struct site_client *client, double seconds);

/* Let site_client_ask() wait this long for each answer, instead of thirty seconds. */
void site_client_allow_slow_answers(struct site_client *client, double seconds);

/* Wait `seconds` from this call for the site's first answer, instead of ten. */
void site_client_set_patience(struct site_client *client, double seconds);

/* nullptr once the connection has failed. */
struct http *site_client_http(const struct site_client *client);

/* After a request failed with `err`: put the site's name in front, and a better reason if it was
 * the connection that failed. Returns -1. */
int site_client_explain(const struct site_client *client, struct error *err);

/* Make one request with this body, taking the reference to it, and run the loop until it is
 * answered. Returns the answer, or nullptr with `err` set. */
json_t *site_client_ask(struct site_client *client, const char *method, const char *path,
                        json_t *body, struct error *err);

/* Like site_client_ask(), but `err` does not name the site. */
json_t *site_client_try(struct site_client *client, const char *method, const char *path,
                        json_t *body, struct error *err);

/* The body of the answer with which the site refused the last such request, or nullptr. */
const json_t *site_client_refusal(const struct site_client *client);

/* Accepts nullptr. */
void site_client_destroy(struct site_client *client);

#endif
