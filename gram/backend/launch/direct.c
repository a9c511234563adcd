/* The one helper is a child of the manager. */
#include "gram/backend/launch/helper_launcher.h"

static int start(struct allocation *allocation, struct error *err)
{
    return allocation_run(allocation, 0, (char *[]){(char *)allocation->helper, nullptr}, err);
}

const struct launcher direct_launcher = {.start = start};
