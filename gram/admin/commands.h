/* The subcommands of gridadmin that work on a site's spool. They read only what the agent itself
 * wrote there, and work whether or not it is running. */
#ifndef GRAM_ADMIN_COMMANDS_H
#define GRAM_ADMIN_COMMANDS_H

#include "proxy/tools/subcommand.h"

extern const struct subcommand jobs_command, cancel_command, drain_command, resume_command;

#endif
