/* The site's sub-jobs, finished: variables filled in and working directories chosen. */
#ifndef GRAM_MANAGER_PROGRAMS_H
#define GRAM_MANAGER_PROGRAMS_H

#include "gram/manager/context.h"

/* Refuses, through the manager, each sub-job that cannot be finished. */
struct programs *programs_create(struct manager *manager);

/* For a node: "subjob", "appnum", "executable" or "staged", "arguments", "environment",
 * "library_path", "directory", "own_directory" if a node that lacks it may make it, "setup",
 * "directory_first", "bind_to" and "cpus_per_rank". NULL for a sub-job that was refused. */
json_t *programs_describe(const struct programs *programs, size_t subjob);

/* An object that gives each sub-job's working directory, by its number. */
json_t *programs_list_directories(const struct programs *programs);

/* Remove what the job made and no longer needs. Returns an array of notes for the user. */
json_t *programs_tidy(struct programs *programs);

/* Accepts NULL. */
void programs_destroy(struct programs *programs);

#endif
