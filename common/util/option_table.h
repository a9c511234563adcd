/* Command lines, read by a table of options. An option takes one dash or two, and its value after
 * an "=" or as the next word. Only the mpirun form, with its segments, has a reader of its own. */
#ifndef COMMON_UTIL_OPTION_TABLE_H
#define COMMON_UTIL_OPTION_TABLE_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* A table ends with an entry that has no name. */
struct option_spec {
    const char *name;
    const char *value; /* what the help calls its value; nullptr if it takes none */
    const char *help;  /* for a caller that prints the table; nullptr leaves it out */
    const char *alias;
    bool required;
};

struct invocation {
    struct strv names, values; /* of the options as given, in order; a flag's value is "" */
    char **operands;
    int operand_count;
};

enum option_result { OPTIONS_REFUSED = -1, OPTIONS_READ, OPTIONS_WANT_HELP, OPTIONS_WANT_VERSION };

/* Read `words`, which end in nullptr, into a `call` that is all zeros, and move the operands to the
 * front of `words`. Stops at --help or --version. Whatever it returns, call invocation_clear(). */
enum option_result option_table_read(const struct option_spec *table, char **words,
                                     struct invocation *call, struct error *err);

/* If the word at `*next` is one of the table's options, add it to `call`, step past it and its
 * value, and return 1. Returns 0 if it is not, or -1 with `err` set. */
int option_table_read_one(const struct option_spec *table, char ***next, struct invocation *call,
                          struct error *err);

/* What a word asks for if it is --help, --version or the like, with or without dashes; else
 * OPTIONS_READ. */
enum option_result option_find_request(const char *word);

void invocation_clear(struct invocation *call);

/* The option's last value, or nullptr if it was not given. */
const char *option_value(const struct invocation *call, const char *name);

/* Append all the values that the option was given. */
void option_values(const struct invocation *call, const char *name, struct strv *values);

/* Parse the option's last value as a number; leaves `number` alone if it was not given. */
int option_number(const struct invocation *call, const char *name, long min, long max, long *number,
                  struct error *err);

#endif
