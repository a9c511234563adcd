/* Looking for what would make a site refuse its users, now or soon. */
#ifndef GRAM_GATEKEEPER_CHECK_H
#define GRAM_GATEKEEPER_CHECK_H

#include "gram/gatekeeper/gate.h"

/* Log each problem and warning with its file, line and fix. Changes nothing. Returns whether there
 * was no problem. Forks, so SIGCHLD must not be ignored. */
bool check_site(const struct gate *gate);

#endif
