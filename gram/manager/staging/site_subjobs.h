/* The site's sub-jobs, with their variables filled in and their working directories chosen. */
#ifndef GRAM_MANAGER_STAGING_SITE_SUBJOBS_H
#define GRAM_MANAGER_STAGING_SITE_SUBJOBS_H

#include "gram/manager/site_job.h"
#include "gram/node_protocol.h"

/* Refuses, through the manager, each sub-job for which that fails. */
struct site_subjobs *site_subjobs_create(struct site_job *job);

/* The sub-job's program, without its files. nullptr for a sub-job that was refused. */
const struct node_program *site_subjobs_get(const struct site_subjobs *programs, size_t subjob);

/* As template_expand(), with the sub-job's variables. */
char *site_subjobs_expand(struct site_subjobs *programs, size_t subjob, const char *template,
                          struct error *err);

/* An object that gives each sub-job's working directory, by its number. */
json_t *site_subjobs_list_directories(const struct site_subjobs *programs);

/* A plan (gass/cleanup_plan.h) for the folders that were made for the job. */
json_t *site_subjobs_plan_tidying(const struct site_subjobs *programs);

/* Accepts nullptr. */
void site_subjobs_destroy(struct site_subjobs *programs);

/* Whether the path lies in the folder that is made for this job. */
bool site_subjobs_owns(const struct site_subjobs *programs, const char *path);

/* Where trees of software are kept: beside the jobs' own folders, which nodes can see. To free. */
char *site_subjobs_software_store(const struct site_subjobs *programs);

#endif
