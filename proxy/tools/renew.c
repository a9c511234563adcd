/* gridproxy renew. Talking to sites is the launcher's business, so this runs gridrun-renew. */
#include "common/util/file.h"
#include "proxy/tools/gridproxy.h"

#include <stdlib.h>
#include <unistd.h>

static int run(const struct invocation *call, struct error *err)
{
    char *program = path_of_component("gridrun-renew", err);

    if (!program)
        return -1;
    execl(program, "gridproxy", call->operands[0], (char *)nullptr);
    error_format(err, "cannot run %s: %m", program);
    free(program);
    return -1;
}

const struct subcommand renew_command = {
    .name = "renew",
    .operands = "JOB",
    .summary = "Give a running job a new delegation from the current proxy.",
    .min_operands = 1,
    .max_operands = 1,
    .options = (const struct option_spec[]){{}},
    .run = run,
};
