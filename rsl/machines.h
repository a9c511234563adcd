/* Lists of sites or nodes, as machine files and -hosts give them, and the dealing of ranks over
 * them. */
#ifndef RSL_MACHINES_H
#define RSL_MACHINES_H

#include "rsl/job.h"
#include "rsl/source.h"

struct machine {
    char *contact;
    char *node;    /* unless nullptr, the entry is this node of the site "here" */
    long count;    /* ranks in each round; 0 if not given */
    bool is_fixed; /* -ppn does not change the count */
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

void machines_add_node(struct machines *machines, const char *node, long count);

/* Append "local0", "local1"..., which share `ranks` in blocks; earlier ones take the remainder. */
void machines_add_local(struct machines *machines, long sites, long ranks);

/* Whether any entry has a count, or repeats the one before it in place of a count. */
bool machines_have_counts(const struct machines *machines);

/* The ranks in one round. Unless it is 0, `ranks_per_node` is the count of each node, and of each
 * site that has none; a name that stands several times in a row then counts once. */
long machines_round(const struct machines *machines, long ranks_per_node);

/* Raise the counts until one round holds `ranks`, so that each entry's ranks are consecutive. The
 * entries take turns to get `step` more. */
void machines_make_blocks(struct machines *machines, long ranks, long ranks_per_node, long step);

/* Reorder a round so that the entries take turns, a rank at a time, until each has its count. */
void machines_make_cyclic(struct machines *machines, long ranks_per_node);

/* Deal up to `wanted` ranks to the next site, wrapping around at the end of the list. Returns how
 * many it takes, and sets `*contact`. Consecutive entries with the same contact count as one. Those
 * that are nodes are appended to `placement`, in the form of struct resources. */
long machines_deal(struct machines *machines, long wanted, long ranks_per_node,
                   const char **contact, struct strv *placement);

void machines_clear(struct machines *machines);

#endif
