/* A job's stdout or stderr as plain bytes, for programs other than gridrun. */
#ifndef GRAM_SESSION_PLAIN_OUTPUT_H
#define GRAM_SESSION_PLAIN_OUTPUT_H

#include "common/io/http.h"
#include "gass/output/output_record.h"
#include "gram/login.h"

/* Take the stream, and send what the ranks of the job `name` write to `kind` (stdout or stderr),
 * from the start until the job ends. With "now=1" in the query, send only what is already there. */
void plain_output_serve(const struct login *login, struct channel *stream, const char *name,
                        enum output_record kind);

#endif
