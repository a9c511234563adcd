/* The job's files on a node. Files that the node does not share with its head are fetched before
 * the barrier, or sent back after the ranks have ended. The node is woken when either step ends. */
#ifndef GRAM_NODE_NODE_FILES_H
#define GRAM_NODE_NODE_FILES_H

#include "gram/node/node.h"
#include "protocol/files.h"

/* Make the job's own folders if the node lacks them, and start fetching. The node's `orders` must
 * be set. */
struct files *files_create(struct node *node);

bool files_have_arrived(const struct files *files);

/* Once the files have arrived: why the sub-job cannot run, for lack of a file or its directory; or
 * nullptr if it can. */
const char *files_problem(const struct files *files, size_t subjob);

/* Where this node has the program or the stdin that was staged for `program`. To free; nullptr if
 * none was. */
char *files_locate(const struct files *files, const struct node_program *program,
                   enum file_role role);

/* Add to `ready` the outputs that this node will send. */
void files_list_outputs(const struct files *files, struct node_ready *ready);

/* Take a snapshot of the fetched inputs. Call just before the ranks start, when no other node can
 * still be fetching into a disk that this one shares. */
void files_note_inputs(struct files *files);

/* Send the outputs if `ranks_ran`, and tidy up. Call once no rank runs or will, until it returns
 * true. */
bool files_finish(struct files *files, bool ranks_ran);

/* Accepts nullptr. */
void files_destroy(struct files *files);

#endif
