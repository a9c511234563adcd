/* Finding a program, and checking that it can run here without running it.
 * Those that take `err` return 0, or gridrun's exit status for the fault with `err` set. */
#ifndef GRAM_NODE_EXECUTABLE_H
#define GRAM_NODE_EXECUTABLE_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* Look `name` up as a shell in `directory` would, and also in `directory` itself: after PATH, or
 * with `directory_first` before it, as GRAM does. Sets `*path`, to free. */
int executable_find(const char *name, const char *directory, bool directory_first,
                    const struct strv *environment, char **path, struct error *err);

/* Check its format, its architecture, its interpreter and its MPI. If `routes`, that MPI must be
 * one that the rank library can reach. */
int executable_check(const char *path, bool routes, struct error *err);

bool executable_is_script(const char *path);

#endif
