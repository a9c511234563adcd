/* The files that a site's sub-jobs name, as one list. The launcher and the site each make it from
 * the job, and speak of a file only by its position there. */
#ifndef PROTOCOL_FILES_H
#define PROTOCOL_FILES_H

#include "protocol/plan.h"

enum file_role {
    FILE_PROGRAM, /* this and FILE_STDIN only where they are not at the site already */
    FILE_STDIN,
    FILE_INPUT,
    FILE_OUTPUT,
    FILE_STDOUT,
    FILE_STDERR,
    FILE_CLEAN_UP,
};

/* It points into the sub-job. */
struct job_file {
    size_t subjob;
    enum file_role role;
    struct location far; /* the source or the target; PLACE_NONE for FILE_CLEAN_UP */
    const char *near;    /* template, for inputs, outputs and FILE_CLEAN_UP; else NULL */
    bool patterned;
    /* An output that names an input, or part of one, and another place for it than where it came
     * from. The user wants a copy there, so it includes what the job did not change. */
    bool copies_input;
};

/* `subjobs` has as many as the plan. Returns the list, to free. */
struct job_file *job_files_list(const struct plan *plan, const struct subjob *subjobs,
                                unsigned site, size_t *count);

/* Whether it must have arrived before the barrier. */
bool job_file_is_incoming(const struct job_file *file);

#endif
