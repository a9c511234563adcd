/* The chores that let a site be left alone. */
#ifndef GRAM_GATEKEEPER_HOUSEKEEPER_H
#define GRAM_GATEKEEPER_HOUSEKEEPER_H

#include "gram/gatekeeper/gate.h"

/* All zeros makes every chore due. */
struct housekeeper {
    double tidy_at, check_at; /* on the monotonic clock */
};

/* Start a process for the chores that are due. About once an hour it forgets jobs whose managers
 * are gone and has each account's old jobs removed, under that account. Once a day it logs what
 * gridagent --check would. Returns the seconds until it is to be called again. */
double housekeeper_attend(struct housekeeper *housekeeper, const struct gate *gate);

#endif
