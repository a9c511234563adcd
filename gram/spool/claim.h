/* Who has a job's folder at the site: its one manager, or whoever is tidying it. Several hosts may
 * share the spool, so this rests on common/util/owner.h and not on locks. */
#ifndef GRAM_SPOOL_CLAIM_H
#define GRAM_SPOOL_CLAIM_H

#include "common/util/owner.h"

/* A manager on another host counts as gone after it has been silent for the job's lease, or for
 * this long if that is more. Once the job has ended, this minimum alone applies. */
enum { CLAIM_PATIENCE_MIN_SECONDS = 10 };

struct claim_status {
    struct owner_status owner; /* never OWNER_NEVER */
    double patience;           /* seconds of silence that an owner elsewhere is allowed */
    bool is_old_version;       /* of an owner elsewhere: it has no heartbeat, and takes no tunnel */
};

struct claim_status claim_look(const char *folder);

/* As owner_claim(). */
int claim_take(const char *folder, struct owner **owner, struct error *err);

#endif
