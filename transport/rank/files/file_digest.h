/* Telling copies of a file apart. It guards against mistakes, not against forgery. */
#ifndef TRANSPORT_RANK_FILES_FILE_DIGEST_H
#define TRANSPORT_RANK_FILES_FILE_DIGEST_H

#include <stdint.h>

/* Digest part number `part` of the file's `parts`. The sum over all parts is the same for any
 * number of them. Returns false if the file cannot be read. Safe to call from any thread. */
bool digest_part(const char *path, int part, int parts, uint64_t *digest);

#endif
