/* One user's connection to the site, under that user's account. It serves /v1, starts a manager for
 * each job that is submitted, and passes requests about a job to that job's manager. */
#ifndef GRAM_SESSION_SESSION_H
#define GRAM_SESSION_SESSION_H

/* Serve the client, on the descriptors that gram/session_protocol.h describes, until it leaves.
 * Returns the exit status. */
int session_run(void);

/* The same for a user whom ssh has let in: see gram/session/stdio_login.h. */
int session_run_stdio(const char *config_path);

#endif
