/* The far end of a tether (gram/node/ssh_mux/tether.h): it waits on a node, and forks for each job.
 */
#ifndef GRAM_NODE_SSH_MUX_STANDBY_H
#define GRAM_NODE_SSH_MUX_STANDBY_H

#include <jansson.h>

/* Serve the tether on stdin and stdout, and return nullptr when it has gone. Like fork(), this also
 * returns in each job's child process, with the node config, which the caller then owns. The child
 * gets SIGTERM when its job's manager or the tether goes. */
json_t *standby_serve(void);

#endif
