/* The files that a site's sub-jobs name, as one list. The launcher and the site each make it from
 * the job, and speak of a file only by its position there. */
#ifndef PROTOCOL_FILES_H
#define PROTOCOL_FILES_H

#include "protocol/plan.h"

enum file_role {
    FILE_PROGRAM,  /* this and FILE_STDIN are listed only if they must be staged */
    FILE_SOFTWARE, /* these are listed last, since a site that has them waits for none of their
                      pieces */
    FILE_STDIN,
    FILE_INPUT,
    FILE_OUTPUT,
    FILE_STDOUT,
    FILE_STDERR,
    FILE_CLEAN_UP,
};

/* Its strings are borrowed from the sub-job. */
struct job_file {
    size_t subjob;
    enum file_role role;
    struct location far; /* the source or the target; PLACE_NONE for FILE_CLEAN_UP */
    const char *near;    /* template, for inputs, outputs and FILE_CLEAN_UP; else nullptr */
    bool patterned;
    /* As transfer_stream() gives it. Such an output has no `far`: the site adds it to what the
     * ranks printed. */
    int stream;
    /* An output that is an input, or part of one, and whose target is not that input's source. The
     * user wants a full copy there, so files that the job did not change are sent too. */
    bool copies_input;
    bool is_synced;     /* the folder of the sub-job's `sync` */
    bool is_checkpoint; /* each is listed as an input, and again as an output */
    const char *match;  /* as in struct transfer */
    const struct subjob *owner;
};

/* `subjobs` has one entry for each of the plan's sub-jobs. Returns the list, to free. */
struct job_file *job_files_list(const struct plan *plan, const struct subjob *subjobs,
                                unsigned site, size_t *count);

/* What goes of a tree of software, as job_file_filter() says it. */
json_t *job_software_filter(void);

/* What goes of an input or output, as gass/transfer/filter.h describes it. Returns a new reference,
 * or nullptr if everything does. */
json_t *job_file_filter(const struct job_file *file);

/* For a checkpoint that lies at `path`, on any host. Both are to free. The first is where an
 * incomplete one is put. The second is a hidden name for a copy of the last complete one, which the
 * launcher makes if ranks may write straight into the user's folder. */
char *job_file_aside(const struct job_file *checkpoint, const char *path);
char *job_file_backup(const struct job_file *checkpoint, const char *path, const struct plan *plan);

/* Whether the file must reach the site before the barrier. */
bool job_file_is_incoming(const struct job_file *file);

#endif
