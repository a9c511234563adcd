/* Asking a back end whether its scheduler caused a failure, before anyone else hears of that. */
#ifndef GRAM_MANAGER_INQUIRY_H
#define GRAM_MANAGER_INQUIRY_H

#include "gram/backend/allocation.h"
#include "gram/manager/context.h"

struct inquiry *inquiry_create(struct manager *manager, struct allocation *allocation);

/* Whether it has taken over an event that the site was about to emit. */
bool inquiry_takes(struct inquiry *inquiry, json_t *event);

bool inquiry_is_open(const struct inquiry *inquiry);

/* Emit the verdict, unless it is NULL, and then the events that were taken. */
void inquiry_conclude(struct inquiry *inquiry, const struct verdict *verdict);

/* Accepts NULL. */
void inquiry_destroy(struct inquiry *inquiry);

#endif
