/* Whether two files, or two links, hold the same bytes. What cannot be read is different. */
#ifndef GASS_TRANSFER_COMPARE_H
#define GASS_TRANSFER_COMPARE_H

#include <sys/types.h>

enum comparison { COMPARE_SAME, COMPARE_SAME_SO_FAR, COMPARE_DIFFERENT };

/* Compare one more block, from `*compared` on, and advance that. Links are not followed. */
enum comparison compare_step(const char *one, const char *other, off_t *compared);

/* The whole comparison at once, following links. */
bool compare_is_complete(const char *one, const char *other);

#endif
