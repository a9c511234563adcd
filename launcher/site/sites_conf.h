/* The user's own names and defaults for sites: $XDG_CONFIG_HOME/gridrun/sites.conf. */
#ifndef LAUNCHER_SITE_SITES_CONF_H
#define LAUNCHER_SITE_SITES_CONF_H

#include "rsl/contact.h"
#include "rsl/job.h"

/* Each is nullptr unless the file gives it, and lasts as long as the process. */
struct site_defaults {
    const char *contact, *ssh, *agent, *install, *address, *setup, *queue, *project, *workdir;
    const char *rate, *ports, *walltime, *nodes, *scheduler_arg;
    uint64_t bytes_per_second; /* what `rate` says, or 0 */
    double wall_seconds;
    long node_count;
};

/* How the launcher gets to one site. */
struct site_route {
    struct contact contact;
    struct site_defaults defaults;
    /* For SITE_THIS_MACHINE: its agent.conf, or nullptr for the user's own. Borrowed. */
    const char *local_config;
};

/* `name` is a section's name or a contact. Fills in `contact`, to clear, and `defaults` from that
 * section, or else from the first section for the same site. Returns 0, or -1 with `err` set. */
int sites_conf_resolve(const char *name, struct contact *contact, struct site_defaults *defaults,
                       struct error *err);

/* Find the site that `name` means in `routes`, appending it if it is new, and set its `defaults`.
 * Returns its index, or -1 with `err` set. With `is_local`, sites.conf is not consulted. */
long sites_conf_find_route(const char *name, bool is_local, struct site_route **routes,
                           size_t *count, struct site_defaults *defaults, struct error *err);

/* Fill in the sub-job's setup and resources from `defaults`, where it has none. */
void sites_conf_apply(const struct site_defaults *defaults, struct subjob *subjob);

#endif
