/* The command line once its words are read, and the table of options that reads them. */
#ifndef LAUNCHER_CLI_OPTIONS_COMMAND_H
#define LAUNCHER_CLI_OPTIONS_COMMAND_H

#include "launcher/cli/options.h"
#include "rsl/batch_job.h"

enum action { ACTION_RUN, ACTION_HELP, ACTION_VERSION, ACTION_DUMP_RSL, ACTION_PARSE_TREE };
enum choice { CHOICE_DEFAULT, CHOICE_YES, CHOICE_NO };

/* One ":"-separated part of the command line. With a job file there is one, without a program. */
struct command_segment {
    struct subjob subjob;
    struct machines hosts;
    const char *program;
    int export_all; /* enum choice */
    bool inherits_nothing;
};

struct command {
    struct options options;
    struct subjob shared;           /* the options that apply to every segment */
    struct command_segment current; /* the one being read */
    struct command_segment *segments;
    size_t segment_count;
    const char *job_file, *machine_file, *name, *again;
    const char *last_path; /* the value of the last option, if that was --in or --out */
    const char *segments_file;
    long local_sites;
    struct long_run long_run;
    bool names_nodes, maps_by_node, oversubscribes;
    bool names_no_site;     /* for some ranks, and there is no default machine file */
    struct batch_job batch; /* the one in which gridrun runs */
    struct error
        batch_problem; /* why its nodes are unknown, which matters only to ranks that want them */
    struct strv notes; /* on options that have no effect */
    struct error refusals; /* a line for each option that was refused */
    bool dry_run;
    int action;            /* enum action */
    int stage, export_all; /* enum choice */
};

struct use;

/* A row with only `help` is a heading. One with no `read` is refused, for the reason in `help`. */
struct option_row {
    const char *names;  /* as --help shows them: "-n, -np" */
    const char *values; /* "N", "NAME VALUE", "[=N]" or nullptr */
    const char *help;
    int (*read)(const struct use *use, struct error *err);
    size_t offset; /* of the target, in struct command */
    long number;   /* the largest value, or the one to set */
};

/* One option as it was given. */
struct use {
    struct command *command;
    const struct option_row *row;
    void *target;
    const char *value, *second_value;
    char spelling[40]; /* its name as it was typed */
};

/* Another launcher's name for an option, or for an option with this value. */
struct option_synonym {
    const char *names, *meaning, *value;
};

/* gridrun's own options, and other launchers', which --help leaves out. Both end with a nullptr
 * `help`, and the synonyms with nullptr `names`. */
extern const struct option_row option_rows[], foreign_rows[];
extern const struct option_synonym option_synonyms[];

/* An option or its value is refused, but the words after it can still be read. */
enum { OPTION_REFUSED = -2 };

/* Read the option at `*next` into `command`, and step past its values. Returns 0; or, with `err`
 * set, -1 or OPTION_REFUSED. */
int options_read_one(struct command *command, char ***next, struct error *err);

/* The same without acting on it: only fill in the row and the values of `use`. */
int options_step(char ***next, struct use *use, struct error *err);
bool options_is_per_segment(const struct option_row *row);
void options_clear_command(struct command *command);

/* Print --help on stdout. */
void options_print_help(void);

/* Options whose values need more than a line to read. Each returns 0, or -1 with `err` set. */
int option_read_input(const struct use *use, struct error *err);
int option_read_output(const struct use *use, struct error *err);
int option_read_sync(const struct use *use, struct error *err);
int option_read_checkpoint(const struct use *use, struct error *err);
int option_read_exclude(const struct use *use, struct error *err);
int option_read_variable(const struct use *use, struct error *err);
int option_read_variable_list(const struct use *use, struct error *err);

/* Fails if `word`, which stands for the program, looks like the second of several names that the
 * shell made of a pattern. `path` is the first, or nullptr. */
int options_check_expansion(const char *path, const char *word, struct error *err);

/* Append the names of variables that tune a program, are set here, and would not reach the sub-job.
 */
void options_list_unsent(const struct subjob *subjob, struct strv *names);

/* Append the caller's variables as templates, but not those that describe this machine. */
void options_export_all(struct strv *environment);

#endif
