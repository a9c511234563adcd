/* The one helper is a child of the manager. */
#include "gram/backend/launch/helper_launcher.h"

static int start(struct allocation *allocation, struct error *err)
{
    return allocation_run_on_head(allocation, 0, err);
}

const struct launcher direct_launcher = {.start = start};
