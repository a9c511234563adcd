/* Putting the submit host's files together from pieces (gass/cache/piece.h), cached or uploaded. */
#ifndef GRAM_MANAGER_STAGING_STAGE_IN_H
#define GRAM_MANAGER_STAGING_STAGE_IN_H

#include "gass/cache/piece.h"
#include "gram/manager/staging/staged_files.h"

struct stage_in *stage_in_create(struct staged_files *staging);

/* Take a request of the launcher's, which lists the steps and brings the pieces. */
void stage_in_serve(struct stage_in *stage_in, struct channel *stream, const char *path);

/* Take a node's request for a library, and send the library as gass/transfer/file_stream.h does. */
void stage_in_send_library(struct stage_in *stage_in, struct channel *stream,
                           const struct library_request *which);

/* Tell the launcher that staging is making progress, so that it does not time out. */
void stage_in_say_busy(struct stage_in *stage_in);

/* Accepts nullptr. */
void stage_in_destroy(struct stage_in *stage_in);

#endif
