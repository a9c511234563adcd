/* Which entries of a folder travel. A filter is described in JSON, with any of these members:
 *
 *   "match"         a pattern as in a shell, with "**" for any number of folders. Only what it
 *                   matches goes, with all that it holds. It also matches its own text as a name
 *   "exclude"       lines in gitignore's syntax. What they exclude never goes
 *   "name"          what the user calls the folder. A line with a slash may start from that too
 *   "only_changes"  true to leave out all that was there before the job, and not only its inputs
 *
 * The sender applies it, and so does a receiver that does not trust the sender. */
#ifndef GASS_TRANSFER_FILTER_H
#define GASS_TRANSFER_FILTER_H

#include <jansson.h>

/* Returns nullptr for nullptr. Every function below takes nullptr for a filter that lets everything
 * pass. */
struct filter *filter_create(const json_t *description);
void filter_destroy(struct filter *filter);

/* If `folder` holds an entry whose very name is the pattern, match nothing else from now on. */
void filter_prefer_name(struct filter *filter, const char *folder);

/* The "match", or nullptr. */
const char *filter_pattern(const struct filter *filter);
bool filter_wants_only_changes(const struct filter *filter);

enum filter_verdict {
    FILTER_OUT,
    FILTER_SEARCH, /* a folder that goes only if something in it does */
    FILTER_IN,
};

/* `path` starts from the top folder. The folders on the way must have been judged not to be out. */
enum filter_verdict filter_judge(const struct filter *filter, const char *path, bool is_folder);

/* A key, to free, that is equal for equal `text` and descriptions. */
char *filter_key(const char *text, const json_t *description);

#endif
