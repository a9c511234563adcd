/* A site's layers that need no job: name, port, TLS or ssh login, mapping, clock and credential. */
#ifndef LAUNCHER_CHECK_REACH_H
#define LAUNCHER_CHECK_REACH_H

#include "launcher/check/check.h"

/* Stops at the first that fails. Also fails the back end if the site says that it takes no job. */
void reach_check(const struct check *check, struct check_site *site);

#endif
