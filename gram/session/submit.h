/* Taking a job: checking it, giving it a folder and a record, and starting its manager. */
#ifndef GRAM_SESSION_SUBMIT_H
#define GRAM_SESSION_SUBMIT_H

#include "gram/login.h"
#include "protocol/submission.h"

/* Returns 0 with the job's name set, and its manager's socket ready for connections;
 * or the HTTP status to refuse with, with `err` set. */
int submit_job(const struct login *login, json_t *body, struct plan_name *name, struct error *err);

#endif
