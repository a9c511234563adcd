/* How a site is named: GRAM's host:port/service:subject, the same after gridrun://, or
 * ssh://user@host:port/slurm; or "here". */
#ifndef RSL_CONTACT_H
#define RSL_CONTACT_H

#include "common/util/error.h"

enum { CONTACT_DEFAULT_PORT = 2119 };

/* This machine, or the batch job in which gridrun runs. */
#define CONTACT_HERE "here"
#define CONTACT_HERE_SERVICE "jobmanager-here"

/* How a site is reached. */
enum site_kind {
    SITE_AGENT,        /* at its agent's port, with a proxy */
    SITE_SSH,          /* as a session at the far end of the user's ssh */
    SITE_THIS_MACHINE, /* as a session that is the launcher's child */
};

struct contact {
    enum site_kind kind;
    char *user;    /* for ssh; nullptr unless given */
    char *host;    /* in lower case, except for ssh; an IPv6 address has no brackets */
    int port;      /* for ssh, 0 unless given */
    char *service; /* "jobmanager" unless given */
    char *subject; /* what the site's certificate must carry; nullptr to check the host name */
};

/* Returns 0, or -1 with `err` set and `contact` left empty. */
int contact_parse(const char *text, struct contact *contact, struct error *err);

bool contact_is_here(const char *text);

/* Whether both name one site: the same kind, user, host, port and service. */
bool contact_same_site(const struct contact *a, const struct contact *b);

/* Returns 0 if `text` is a contact, else -1 with `err` set. */
int contact_check(const char *text, struct error *err);

void contact_clear(struct contact *contact);

#endif
