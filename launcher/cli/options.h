/* gridrun's command line. */
#ifndef LAUNCHER_CLI_OPTIONS_H
#define LAUNCHER_CLI_OPTIONS_H

#include "rsl/job.h"

enum { OPTIONS_NO_STDIN = -1 };

/* How to run the job. Times are seconds, and 0 is no limit. Strings point into argv. */
struct options {
    /* Every site is a throwaway one on this machine. Sub-jobs of one site share a contact, and
     * the sites are numbered in the order in which they first appear. */
    bool local;
    bool local_by_default; /* no site was named, and --local was not given */
    bool detach;
    bool label_output;
    long stdin_rank;
    const char *output_path, *error_path, *report_path;
    const char *overlay;
    bool explain, draw;
    bool route_tcp, no_compression, native_collectives;
    int mpi; /* enum mpi_mode */
    double connect_timeout, start_timeout, queue_timeout, timeout, lease;
    double begin; /* in seconds since the epoch */
    bool quiet, verbose;
    char **words; /* the command line after the program's name; nullptr if it is not known */
};

/* Read the command line, and the job file or machine file that it names. Returns 1 if there is a
 * job to run: `*job` is set, to destroy, and all its contacts are valid. Returns 0 after printing
 * what was asked for, such as --help; or -1 with `err` set. */
int options_parse(int argc, char **argv, struct options *options, struct job **job,
                  struct error *err);

/* A command line that has --again JOB. */
struct again {
    const char *job;
    struct strv sites, for_each, for_all; /* its other options: see options_apply_again() */
};

/* Look for --again among `words`, which follow the program's name. Returns 1 if it is there, 0 if
 * not, or -1 with `err` set. Whatever it returns, call options_clear_again(). */
int options_find_again(char **words, struct again *again, struct error *err);

/* Append the `earlier` command line to `words`, with the new options. New sites replace all the
 * earlier ones, and an option that belongs to a segment goes into each. */
void options_apply_again(const struct again *again, char **earlier, struct strv *words);
void options_clear_again(struct again *again);

#endif
