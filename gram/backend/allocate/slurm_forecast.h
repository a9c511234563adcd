/* A dry run under Slurm: asking whether and when the job would start, and submitting nothing. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_FORECAST_H
#define GRAM_BACKEND_ALLOCATE_SLURM_FORECAST_H

#include "gram/backend/allocation.h"

/* Returns -1 with `err` set, or later calls a handler: `failed`, or `placed` with the allocation's
 * `note` set and no nodes. */
int slurm_forecast(struct allocation *allocation, struct error *err);

#endif
