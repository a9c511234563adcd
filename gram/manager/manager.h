/* The job manager: one process for a job at a site. It prepares the site's part, is its member of
 * the overlay and its gateway, and outlives the session that started it. */
#ifndef GRAM_MANAGER_MANAGER_H
#define GRAM_MANAGER_MANAGER_H

#include "common/owner.h"
#include "gram/login.h"
#include "protocol/submission.h"

/* All of it stays the caller's, and must outlive the run. */
struct manager_start {
    const struct login *login;
    const struct service *service;
    const struct submission *submission;
    const json_t *submitted; /* the submission as it came, to be saved for a revival */
    const char *folder;
    json_t *record;
    struct owner *owner; /* of the folder: whoever has it is the job's one manager */
    int journal;
    int registry_socket, api_socket; /* listening; the first is -1 for a revival */
    /* An earlier manager has exited or been killed. This one starts nothing, and only serves what
     * that one left, for as long as anyone asks. */
    bool revival;
};

/* See the job through. Returns the process's exit status. */
int manager_run(const struct manager_start *start);

#endif
