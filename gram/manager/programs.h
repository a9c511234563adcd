/* The site's sub-jobs, finished: variables filled in and working directories chosen. */
#ifndef GRAM_MANAGER_PROGRAMS_H
#define GRAM_MANAGER_PROGRAMS_H

#include "gram/manager/context.h"

/* Refuses, through the manager, each sub-job that cannot be finished. */
struct programs *programs_create(struct manager *manager);

/* For a node: "subjob", "appnum", "executable" unless that is among its "files", "arguments",
 * "environment", "library_path", "stage_libraries", "directory", "directory_first", "setup",
 * "bind_to" and "cpus_per_rank"; "own_folder" and "scratch", which a node that lacks them makes;
 * and for the node with the sub-job's first rank, "stdin". NULL for a sub-job that was refused. */
json_t *programs_describe(const struct programs *programs, size_t subjob, bool has_first_rank);

/* The sub-job's working directory, to free; NULL if it was refused. */
char *programs_directory(const struct programs *programs, size_t subjob);

/* As template_expand(), with the sub-job's variables. */
char *programs_expand(struct programs *programs, size_t subjob, const char *template,
                      struct error *err);

/* An object that gives each sub-job's working directory, by its number. */
json_t *programs_list_directories(const struct programs *programs);

/* A plan (gass/tidy.h) for the folders that were made for the job. */
json_t *programs_plan_tidying(const struct programs *programs);

/* Accepts NULL. */
void programs_destroy(struct programs *programs);

/* Whether the path lies in the folder that is made for this job. */
bool programs_owns(const struct programs *programs, const char *path);

#endif
