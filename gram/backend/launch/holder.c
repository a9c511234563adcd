/* The holder of a batch job starts the helpers, with batch_job_launcher: see
 * gram/holder_protocol.h. */
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/launch/helper_launcher.h"

static int start(struct allocation *allocation, struct error *)
{
    allocation->allocator->start_helpers(allocation);
    return 0;
}

const struct launcher holder_launcher = {.start = start};
