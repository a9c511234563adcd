/* Whether two files, or two links, hold the same bytes. What cannot be read is different. */
#ifndef GASS_LIKENESS_H
#define GASS_LIKENESS_H

#include <stdbool.h>
#include <sys/types.h>

enum likeness { LIKENESS_SAME, LIKENESS_SAME_SO_FAR, LIKENESS_DIFFERENT };

/* Compare one more block, from `*compared` on, and advance that. Links are not followed. */
enum likeness likeness_step(const char *one, const char *other, off_t *compared);

/* The whole comparison at once, following links. */
bool likeness_is_complete(const char *one, const char *other);

#endif
