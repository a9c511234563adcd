/* The subcommands of gridadmin, and what they share. */
#ifndef PROXY_TOOLS_GRIDADMIN_H
#define PROXY_TOOLS_GRIDADMIN_H

#include "common/util/default_config.h"
#include "proxy/authority.h"
#include "proxy/tools/subcommand.h"

extern const struct subcommand ca_command, user_command, site_command, sign_command, revoke_command,
    crl_command, map_command, unmap_command;

#define CA_OPTION {.name = "ca", .value = "CADIR", .help = "the CA's folder", .required = true}
#define CONFIG_OPTION                                                                              \
    {.name = "config",                                                                             \
     .value = "FILE",                                                                              \
     .help = "the site's settings (default: " AGENT_DEFAULT_CONFIG ")"}

/* Open the CA that CA_OPTION names. */
struct authority *option_authority(const struct invocation *call, struct error *err);

/* The path that CONFIG_OPTION gives, or its default. */
const char *option_config(const struct invocation *call);

/* Set `*expiry` to --days N days from the present, or to `days` days without that option. */
int option_expiry(const struct invocation *call, long days, time_t *expiry, struct error *err);

/* Append and check the names of all --host options, each of which may be a list with commas. */
int option_hosts(const struct invocation *call, struct strv *hosts, struct error *err);

#endif
