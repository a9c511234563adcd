/* The MPICH that carried ranks load: this installation's, or the submit host's where the sites'
 * differ. */
#ifndef GRAM_NODE_CARRIER_H
#define GRAM_NODE_CARRIER_H

#include "gram/node/node.h"

/* This installation's carrier and this node's system, for CLEAR(). */
struct node_carrier carrier_describe(void);

/* Get the carrier of `version`, or with nullptr this installation's, and wake the node. What goes
 * wrong fails the job. */
struct carrier *carrier_obtain(struct node *node, const char *version);

/* Its path; nullptr while it is not there. */
const char *carrier_path(const struct carrier *carrier);

/* Accepts nullptr. */
void carrier_destroy(struct carrier *carrier);

#endif
