/* The program of a batch job: see gram/holder_protocol.h. */
#ifndef GRAM_HOLDER_HOLDER_H
#define GRAM_HOLDER_HOLDER_H

#include <jansson.h>

/* Takes the reference to a struct holder_config. Returns the exit status. */
int holder_run(json_t *config);

#endif
