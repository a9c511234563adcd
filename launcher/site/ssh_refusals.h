/* A count of the ssh logins that a site has refused in a row, which all the user's commands share.
 * Servers ban an address or lock an account after a few, and a script that polls a job would
 * otherwise cause one each time. */
#ifndef LAUNCHER_SITE_SSH_REFUSALS_H
#define LAUNCHER_SITE_SSH_REFUSALS_H

#include "rsl/contact.h"

void ssh_refusals_add(const struct contact *contact);
void ssh_refusals_clear(const struct contact *contact);

/* The seconds for which no login should be tried without the user, or 0. */
double ssh_refusals_pause(const struct contact *contact);

#endif
