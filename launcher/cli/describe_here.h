/* The site "here": this machine, the batch job in which gridrun runs, or nodes that ssh reaches. */
#ifndef LAUNCHER_CLI_DESCRIBE_HERE_H
#define LAUNCHER_CLI_DESCRIBE_HERE_H

#include "launcher/cli/options_command.h"

/* Spell "localhost" as "here". Mark the entries that are nodes and not sites: with --nodes every
 * plain name, and otherwise all of them if all belong to the batch job. */
void describe_mark_here(const struct command *command, struct machines *machines);
void describe_mark_here_in_job(struct job *job);

bool describe_is_here(const struct command *command, const struct subjob *subjob);

/* How many of the sub-job's ranks fit the batch job's nodes; 0 outside a batch job. */
long describe_count_slots(const struct command *command, const struct subjob *subjob);

/* Order a list of nodes as the options ask, for `ranks` in all. */
void describe_map_nodes(const struct command *command, struct machines *nodes, long ranks,
                        long ranks_per_node);

/* Deal the batch job's nodes to the sub-jobs that are here and name none. If that leaves every rank
 * on this host, no sub-job keeps a placement. Returns 0, or -1 with `err` set. */
int describe_place_here(const struct command *command, struct job *job, struct error *err);

#endif
