/* The job's files on a node. What it does not share with its head, it fetches before the barrier
 * and sends back after its ranks have ended. It is woken whenever one of these steps ends. */
#ifndef GRAM_NODE_NODE_FILES_H
#define GRAM_NODE_NODE_FILES_H

#include "gram/node/node.h"
#include "protocol/files.h"

/* Make the working directories that the node may make, and start fetching. Needs its orders. */
struct files *files_create(struct node *node);

bool files_have_arrived(const struct files *files);

/* Then: why the sub-job cannot run for want of a file or its directory, or NULL. */
const char *files_problem(const struct files *files, size_t subjob);

/* Where this node has the program or the stdin that was staged for `program`. To free; NULL if none
 * was. */
char *files_locate(const struct files *files, const struct node_program *program,
                   enum file_role role);

/* Add the outputs that it will send. */
void files_list_outputs(const struct files *files, struct node_ready *ready);

/* The ranks are about to start, so no node is still fetching into a disk that this one shares. */
void files_note_inputs(struct files *files);

/* No rank runs here, nor will. Send the outputs if any has run, and tidy up. Call it until it
 * returns true. */
bool files_finish(struct files *files, bool ranks_ran);

/* Accepts NULL. */
void files_destroy(struct files *files);

#endif
