/* Checks on an input that need it listed, made before any site is asked for anything. Each returns
 * 0, or -1 with `err` set. */
#ifndef LAUNCHER_STAGING_INPUT_SURVEY_H
#define LAUNCHER_STAGING_INPUT_SURVEY_H

#include "gass/transfer/archive.h"

/* Fails if the folder of --sync is plainly too much to send. */
int input_survey_sync(struct archive *archive, const char *folder, struct error *err);

/* Fails if the pattern matches nothing in the folder. */
int input_survey_pattern(struct archive *archive, const char *folder, const char *pattern,
                         struct error *err);

#endif
