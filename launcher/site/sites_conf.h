/* The user's own names and defaults for sites: $XDG_CONFIG_HOME/gridrun/sites.conf. */
#ifndef LAUNCHER_SITE_SITES_CONF_H
#define LAUNCHER_SITE_SITES_CONF_H

#include "rsl/contact.h"
#include "rsl/job.h"

/* Each is NULL unless the file gives it, and lasts as long as the process. */
struct site_defaults {
    const char *contact, *ssh, *agent, *setup, *queue, *project, *workdir;
};

/* How the launcher gets to one site. */
struct site_route {
    struct contact contact;
    struct site_defaults defaults;
    /* For SITE_THIS_MACHINE: the command that stands for an ssh login. Borrowed. */
    char *const *local_login;
};

/* `name` is a section's name or a contact. Fills in the contact, to clear, and the defaults of that
 * section, or else of the first for the same site. Returns 0, or -1 with `err` set. */
int sites_conf_resolve(const char *name, struct contact *contact, struct site_defaults *defaults,
                       struct error *err);

/* The number of the site that `name` means among `routes`, which is grown if it is a new one; or -1
 * with `err` set. Sets the `defaults` that go with that name. A local site's name is only a
 * contact. */
long sites_conf_find_route(const char *name, bool is_local, struct site_route **routes,
                           size_t *count, struct site_defaults *defaults, struct error *err);

/* Give the sub-job the defaults that it has nothing of its own for. */
void sites_conf_apply(const struct site_defaults *defaults, struct subjob *subjob);

#endif
