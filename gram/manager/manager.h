/* The job manager: one process for a job at a site. It prepares the site's part, is its member of
 * the overlay and its gateway, and outlives the session that started it. */
#ifndef GRAM_MANAGER_MANAGER_H
#define GRAM_MANAGER_MANAGER_H

#include "gram/login.h"
#include "protocol/submission.h"

/* All of it stays the caller's, and must outlive the run. */
struct manager_start {
    const struct login *login;
    const struct service *service;
    const struct submission *submission;
    const char *folder;
    json_t *record;
    int registry_socket, api_socket; /* listening */
};

/* See the job through. Returns the process's exit status. */
int manager_run(const struct manager_start *start);

#endif
