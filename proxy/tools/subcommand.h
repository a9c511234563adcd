/* Programs made of subcommands: one table gives the parsing and the help. */
#ifndef PROXY_TOOLS_SUBCOMMAND_H
#define PROXY_TOOLS_SUBCOMMAND_H

#include "common/util/error.h"
#include "common/util/option_table.h"
#include "common/util/strv.h"

struct subcommand {
    const char *name, *operands, *summary;
    int min_operands, max_operands;
    const struct option_spec *options; /* ends with an entry that has no name */
    /* Returns the exit status, or -1 with `err` set. */
    int (*run)(const struct invocation *call, struct error *err);
};

struct cli_program {
    const char *name, *summary;
    const char *dashes;                       /* how the help spells options; both ways work */
    const struct subcommand *const *commands; /* ends with nullptr */
};

/* Run the subcommand that the arguments name. Returns its status, 1 for an error, 2 for misuse. */
int program_run(const struct cli_program *program, int argc, char **argv);

#endif
