/* Parsing of time limits and CPU bindings, which options and RSL attributes write alike. */
#ifndef RSL_LIMIT_H
#define RSL_LIMIT_H

#include "common/util/error.h"

/* A time (common/util/units.h) in which a bare number counts `bare_unit` seconds, rounded up to
 * whole seconds. Returns 0, or -1 with `err` set. */
int limit_parse_time(const char *text, double bare_unit, double *seconds, struct error *err);

/* Replace `*bind_to` by what `text` names: nullptr for "none". Returns 0, or -1 with `err` set. */
int limit_parse_binding(const char *text, char **bind_to, struct error *err);

/* The signal that ranks get ahead of a time limit. */
struct warning {
    const char *signal; /* its standard name; not to free */
    double lead;        /* seconds */
};

/* Read SIG@TIME. Without a time, the lead is a minute, as in Slurm. */
int limit_parse_signal(const char *text, struct warning *warning, struct error *err);

#endif
