/* PMI-1's requests to the node helper, and PMI-2's keys and values within them. */
#ifndef TRANSPORT_PMI2_WIRE_H
#define TRANSPORT_PMI2_WIRE_H

#include "transport/pmi2/pmi2.h"

struct wire_value {
    char text[PMI2_MAX_VALLEN + 1];
};

/* A variable's value as a number, or -1. */
int wire_read_variable(const char *name);

/* Send a line on PMI_FD and wait for the answer. Returns whether that reports success and has
 * `field`, whose value is then in `value`. `field` and `value` may both be nullptr. */
bool wire_ask(const char *field, struct wire_value *value, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* These take any text. `command` is the request's start, such as "cmd=put kvsname=x". */
bool wire_put(const char *command, const char *key, const char *text);
bool wire_get(const char *command, const char *key, struct wire_value *value);

#endif
