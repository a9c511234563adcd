/* A site's layers that need no job: name, port, TLS or ssh login, mapping, clock and credential. */
#ifndef LAUNCHER_CHECK_REACH_H
#define LAUNCHER_CHECK_REACH_H

#include "launcher/check/check.h"

/* Test those layers up to the first that fails. Also fails the back end if the site is drained or
 * has another version of the protocol. */
void reach_check(const struct check *check, struct check_site *site);

#endif
