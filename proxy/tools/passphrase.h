/* Getting a passphrase from the user. */
#ifndef PROXY_TOOLS_PASSPHRASE_H
#define PROXY_TOOLS_PASSPHRASE_H

#include "proxy/tools/subcommand.h"
#include "proxy/user_credential.h"

#define PWSTDIN_OPTION {.name = "pwstdin", .help = "read passphrases from stdin, one a line"}

/* Stdin if PWSTDIN_OPTION was given, else the terminal. */
passphrase_source *passphrase_source_for(const struct invocation *call);

/* The passphrase for a new key at `path`, as a passphrase_source returns it. A terminal asks
 * twice. */
char *passphrase_choose(const struct invocation *call, const char *path, struct error *err);

#endif
