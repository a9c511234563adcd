/* libpmix, opened at run time, so that gridrun needs it only where a program does. Only functions
 * and types that versions 3 to 6 share are used. */
#ifndef GRAM_NODE_PMIX_LIBRARY_H
#define GRAM_NODE_PMIX_LIBRARY_H

#include "common/util/error.h"

#include <pmix.h>
#include <pmix_server.h>

#define PMIX_LIBRARY_FUNCTIONS(X)                                                                  \
    X(Error_string)                                                                                \
    X(server_init)                                                                                 \
    X(server_register_client)                                                                      \
    X(server_register_nspace)                                                                      \
    X(server_setup_fork)

extern struct pmix_library {
#define PMIX_LIBRARY_MEMBER(name) typeof(&PMIx_##name) name; /* NOLINT(bugprone-macro-*) */
    PMIX_LIBRARY_FUNCTIONS(PMIX_LIBRARY_MEMBER)
} libpmix;

/* Fill in `libpmix` from the library that suits `path`, which is a libpmix or an Open MPI. */
int pmix_library_open(const char *path, struct error *err);

/* A list of attributes, which borrows its strings and arrays. All zeros is the empty list. */
struct attributes {
    pmix_info_t *items;
    size_t count;
};

/* As in ATTRIBUTE(&list, PMIX_JOB_SIZE, PMIX_UINT32, .uint32 = size). */
#define ATTRIBUTE(list, key, type, ...)                                                            \
    attributes_add(list, key, (pmix_value_t){type, {__VA_ARGS__}})
void attributes_add(struct attributes *list, const char *key, pmix_value_t value);

#endif
