/* The shared libraries that a program needs, as this machine's loader finds them. The loader only
 * lists them: no code of the program or its libraries runs. */
#ifndef GASS_LIBRARIES_H
#define GASS_LIBRARIES_H

#include "common/util/strv.h"

/* All zeros is none. */
struct libraries {
    struct strv found;    /* "NAME=PATH" */
    struct strv missing;  /* names */
    struct strv outdated; /* "NAME=VERSION" for each that lacks a version which is needed */
};

/* `directory` may be nullptr. The lists stay empty for a script, a static program, and one that has
 * another loader than gridrun's own. */
void libraries_list(const char *program, const char *directory, char *const *environment,
                    struct libraries *libraries);

/* The path of the first library whose name starts with `prefix`; "" if it is missing; nullptr if
 * the program needs none. */
const char *libraries_find(const struct libraries *libraries, const char *prefix);

/* Whether the library is a part of the C library, and so works only with its own machine's
 * loader. */
bool library_is_of_the_system(const char *name);

void libraries_clear(struct libraries *libraries);

#endif
