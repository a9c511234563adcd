/* Keeping the last complete checkpoint. A new one comes home as outputs do
 * (launcher/staging/downloads.h), if the attempt's ending shows it to be whole. Where ranks write
 * straight into the user's folder, a backup stands in for that. */
#ifndef LAUNCHER_STAGING_CHECKPOINTS_H
#define LAUNCHER_STAGING_CHECKPOINTS_H

#include "launcher/run/run.h"

/* Call before an attempt is submitted. Returns 0, or -1 with `err` set. */
int checkpoints_back_up(struct run *run, struct error *err);

/* Once every site is over: why what the ranks saved may be incomplete, or nullptr if it is not. */
const char *checkpoints_find_doubt(const struct run *run);

/* Tell the user that an incomplete checkpoint has been put at `path`. */
void checkpoints_report_aside(struct run *run, const char *path);
#define CHECKPOINTS_KEY "checkpoint"

/* Call when the attempt's outputs are home. If there is a doubt, and ranks have changed a
 * checkpoint in place, that is set aside and the backup takes its place. Then the backups are
 * removed. Returns 0, or -1 with `err` set. */
int checkpoints_settle(struct run *run, struct error *err);

#endif
