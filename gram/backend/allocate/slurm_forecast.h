/* A dry run under Slurm: asking whether and when the job would start, and submitting nothing. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_FORECAST_H
#define GRAM_BACKEND_ALLOCATE_SLURM_FORECAST_H

#include "gram/backend/allocation.h"

/* Unless it fails now, it later calls the `failed` handler, or `placed` with a note and no nodes.
 */
int slurm_forecast(struct allocation *allocation, struct error *err);

#endif
