/* Text that a user wrote, and errors that point into it. */
#ifndef RSL_SOURCE_H
#define RSL_SOURCE_H

#include "common/util/error.h"

#include <stddef.h>

enum { SOURCE_MAX_BYTES = 16 << 20 };

struct source {
    const char *name;
    const char *text; /* as file_clean_text() leaves it */
    /* If `text` was translated from a document, that document. Lines of `text` then begin with
     * "(* N *)", and errors point at line N of the document. */
    const char *original;
};

/* Turn the text of `err` into "NAME:LINE:COLUMN: text", followed by the line that holds `at` and a
 * mark under that place. Returns -1. */
int source_locate(const struct source *source, const char *at, struct error *err);

/* error_set() and then source_locate(). */
#define source_error(source, at, err, ...)                                                         \
    (error_format(err, __VA_ARGS__), (void)source_locate(source, at, err), -1)

#endif
