/* Downloading a job's outputs (gram/spool/results.h). It needs only the job, the sites' done events
 * and their connections. The sites keep everything until it is all on disk here, so a later
 * coordinator can try again. Only the job decides where files go; a site supplies just its name,
 * for %s. Checkpoints take their places last, once every site's part of all of them has come. */
#ifndef LAUNCHER_STAGING_DOWNLOADS_H
#define LAUNCHER_STAGING_DOWNLOADS_H

#include "common/io/http.h"
#include "gass/transfer/commit.h"
#include "launcher/run/run.h"

/* What downloads must know of the sites' connections. */
struct downloads_handlers {
    struct http *(*connection)(void *context, unsigned site); /* nullptr while none works */
    bool (*is_given_up)(void *context, unsigned site);
    /* The next request cannot resume, so the connection must not be replaced. */
    void (*keep_connection)(void *context, unsigned site);
};

/* Call once every site has finished, since sites may share a disk. Takes `claims`. */
struct downloads *downloads_create(struct run *run, struct claims *claims,
                                   const struct downloads_handlers *handlers, void *context);

/* Call whenever the run is woken, until it returns true. A file that cannot be stored is reported
 * as missing (launcher/run/run.h), and a run with `is_completing` fetches only such files. Any
 * other file that does not arrive fails the job. */
bool downloads_advance(struct downloads *downloads);

/* Create claims that protect every file changed here since the job was `submitted`, unless
 * gridfetch or an earlier attempt wrote it; but checkpoints are protected in any case unless
 * `for_attempt`. `record` may be nullptr. `advice` is as for claims_create(). */
struct claims *downloads_create_claims(const struct job_record *record, double submitted,
                                       bool for_attempt, const char *advice);

/* Add what was committed since the last call to this snapshot of the record, so that a later copy
 * may replace it. If that fails, such a copy keeps both versions. */
void downloads_remember(struct claims *claims, const struct job_record *record, const char *name);

/* `pattern` with the site's name for %s and the job's id for %j. To free. */
char *downloads_fill_pattern(const char *pattern, const char *site, const char *job);

/* Whether any file was reported as missing. This and the functions below accept nullptr. */
bool downloads_are_missing(const struct downloads *downloads);

/* Whether two versions of a file were kept, between which the user must choose. */
bool downloads_have_conflict(const struct downloads *downloads);

/* Whether a checkpoint that the sites had whole could not be brought home. */
bool downloads_lack_checkpoint(const struct downloads *downloads);

/* Whether any of the site's files has yet to come. */
bool downloads_await(const struct downloads *downloads, unsigned site);

/* Stop what is under way, leaving the files at the sites. */
void downloads_abandon(struct downloads *downloads);

void downloads_destroy(struct downloads *downloads);

#endif
