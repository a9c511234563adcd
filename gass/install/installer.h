/* Starting one of our programs on a host that may not have it, over one connection to a shell.
 *
 * The shell's command runs the program if it is there, and that costs no round trip. Otherwise it
 * asks for the runtime (gass/install/runtime.h), skips what was sent for the program meanwhile,
 * unpacks the runtime, and then runs the program, to which those bytes are sent again. */
#ifndef GASS_INSTALL_INSTALLER_H
#define GASS_INSTALL_INSTALLER_H

#include "common/io/channel.h"
#include "common/util/error.h"

/* Shell text that prints the path of a site's own gridagent, or fails. A login that runs a command
 * often has a bare PATH, and "make install" puts gridagent in sbin. */
#define INSTALLER_FIND_AGENT                                                                       \
    "PATH=$PATH:$HOME/.local/sbin:$HOME/sbin:$HOME/opt/sbin:/usr/local/sbin:/usr/sbin; "           \
    "command -v gridagent"

/* The command for a login shell of any family, to free, that serves as "gridagent --stdio". It uses
 * the site's own gridagent if that is of our version. `place` is the folder that holds runtimes, in
 * which the site expands "~/" and variables; or nullptr for the usual one. Returns nullptr with
 * `err` set on failure. */
char *installer_site_command(const char *place, bool with_urls, struct error *err);

/* A script for "sh -c" on a node, with no single quote or newline in it. Its operands are the path
 * of a program in the head's runtime, and that program's arguments. */
extern const char installer_node_script[];

/* Take over `shell`, which leads to such a command, and return a channel to its program. All input
 * is dropped up to and including `greeting`, which is a line with a newline at each end, and must
 * outlive the channel. */
struct channel *installer_open(struct channel *shell, const char *greeting, bool with_urls);

/* What has become of a channel from installer_open(). */
struct installer_state {
    bool is_greeted, was_asked; /* for the runtime */
    uint64_t bytes_sent;
    struct error failure;   /* why this host could not send the runtime, or empty */
    struct error last_line; /* of what the shell printed before any greeting */
};
const struct installer_state *installer_state(const struct channel *channel);

/* How the last line on the shell's stderr starts if the runtime could not be unpacked. */
#define INSTALLER_FAILURE "cannot install gridrun "

#endif
