/* What follows from a sub-job's attributes taken together. */
#ifndef RSL_DRAFT_H
#define RSL_DRAFT_H

#include "rsl/attributes.h"

/* Check the draft and complete its sub-job. Returns 0, or -1 with `err` set, without a position. */
int draft_finish(struct draft *draft, struct error *err);

void draft_clear(struct draft *draft);

#endif
