/* Lists of sites, as machine files and -hosts give them, and the dealing of ranks over them. */
#ifndef RSL_MACHINES_H
#define RSL_MACHINES_H

#include "rsl/job.h"
#include "rsl/source.h"

struct machine {
    char *contact;
    long count; /* ranks in each round; 0 if not given */
};

/* All zeros is the empty list. */
struct machines {
    struct machine *items;
    size_t count;
    size_t next; /* the entry that gets ranks next */
    long used;   /* how many ranks that entry has had in this round */
};

/* Append a machine file's sites, or those of a list such as "a,b:4". There must be at least one.
 * Returns 0, or -1 with `err` set. */
int machines_parse_file(const struct source *source, struct machines *machines, struct error *err);
int machines_parse_list(const char *list, struct machines *machines, struct error *err);

/* Append "local0", "local1"..., which share `ranks` in blocks; earlier ones take the remainder. */
void machines_add_local(struct machines *machines, long sites, long ranks);

/* The ranks in one round. An entry without a count takes `ranks_per_node`, or one if that is 0. */
long machines_round(const struct machines *machines, long ranks_per_node);

/* Deal up to `wanted` ranks to the next site, wrapping around at the end of the list. Returns how
 * many it takes, and sets `*contact`. Consecutive entries with the same contact count as one. */
long machines_deal(struct machines *machines, long wanted, long ranks_per_node,
                   const char **contact);

void machines_clear(struct machines *machines);

#endif
