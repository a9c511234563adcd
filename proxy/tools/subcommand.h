/* Programs made of subcommands: one table gives the parsing and the help. */
#ifndef PROXY_TOOLS_SUBCOMMAND_H
#define PROXY_TOOLS_SUBCOMMAND_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <stdbool.h>

struct subcommand_option {
    const char *name;
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;  /* NULL leaves it out of the help */
    const char *alias;
    bool required;
};

struct invocation {
    struct strv names, values; /* of the options as given, in order; a flag's value is "" */
    char **operands;
    int operand_count;
};

struct subcommand {
    const char *name, *operands, *summary;
    int min_operands, max_operands;
    const struct subcommand_option *options; /* ends with an entry that has no name */
    /* Returns the exit status, or -1 with `err` set. */
    int (*run)(const struct invocation *call, struct error *err);
};

struct cli_program {
    const char *name, *summary;
    const char *dashes;                       /* how the help spells options; both ways work */
    const struct subcommand *const *commands; /* ends with NULL */
};

/* Run the subcommand that the arguments name. Returns its status, 1 for an error, 2 for misuse. */
int program_run(const struct cli_program *program, int argc, char **argv);

/* The option's last value, or NULL if it was not given. */
const char *option_value(const struct invocation *call, const char *name);

/* Append all of its values. */
void option_values(const struct invocation *call, const char *name, struct strv *values);

/* Parse its last value as a number; leaves `number` alone if it was not given. */
int option_number(const struct invocation *call, const char *name, long min, long max, long *number,
                  struct error *err);

#endif
