/* Who has a job's folder at the site: its one manager, or whoever is tidying it. Several hosts may
 * share the spool, so this rests on common/util/owner.h and not on locks. */
#ifndef GRAM_SPOOL_CLAIM_H
#define GRAM_SPOOL_CLAIM_H

#include "common/util/owner.h"

/* A manager on another host is given the job's lease, and at least this long, to show life. Once
 * the job has ended, there is nothing to lose by giving it no more. */
enum { CLAIM_PATIENCE_MIN_SECONDS = 10 };

struct claim_status {
    struct owner_status owner; /* never OWNER_NEVER */
    double patience;           /* for an owner elsewhere */
    bool is_old_version;       /* of an owner elsewhere: it has no heartbeat, and takes no tunnel */
};

struct claim_status claim_look(const char *folder);

/* As owner_claim(). */
int claim_take(const char *folder, struct owner **owner, struct error *err);

#endif
