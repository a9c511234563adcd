/* Putting the submit host's files together from pieces (gass/piece.h), cached or uploaded. */
#ifndef GRAM_MANAGER_ASSEMBLY_H
#define GRAM_MANAGER_ASSEMBLY_H

#include "gram/manager/staging_context.h"

struct assembly *assembly_create(struct staging *staging);

/* Take a request of the launcher's: "" lists the steps, and "/lane" only brings pieces. */
void assembly_serve(struct assembly *assembly, struct channel *stream, const char *path);

/* Take a node's request for the library "name" of "subjob", and answer as gass/courier.h does. */
void assembly_send_library(struct assembly *assembly, struct channel *stream, const json_t *which);

/* Tell the launcher that staging is getting on, so that it does not lose patience. */
void assembly_say_busy(struct assembly *assembly);

/* Accepts NULL. */
void assembly_destroy(struct assembly *assembly);

#endif
