/* "gridagent --stdio": the session alone, for a user whom ssh has already let in. There is no
 * listener, so each job's manager listens on a port of its own, for callers with the job's keys. */
#ifndef GRAM_SESSION_STDIO_LOGIN_H
#define GRAM_SESSION_STDIO_LOGIN_H

#include "gram/login.h"

/* Read the settings at `config_path`, or if that is nullptr the user's own, if any; make the spool;
 * and greet the launcher. Returns nullptr with `err` set on failure. */
struct login *stdio_login_open(const char *config_path, struct error *err);

/* Remove the user's old jobs, if that was last done a while ago. */
void stdio_login_tidy(const struct login *login);

#endif
