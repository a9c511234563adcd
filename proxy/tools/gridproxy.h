/* The subcommands of gridproxy, and what they share. */
#ifndef PROXY_TOOLS_GRIDPROXY_H
#define PROXY_TOOLS_GRIDPROXY_H

#include "proxy/tools/subcommand.h"

extern const struct subcommand init_command, info_command, destroy_command, renew_command;

/* The time that -valid H:M or -hours H gives; leaves `seconds` alone without either. */
int option_lifetime(const struct invocation *call, long *seconds, struct error *err);

#endif
