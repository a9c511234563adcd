/* The job model. RSL, XML and mpirun flags all become this; nothing downstream knows which. */
#ifndef RSL_JOB_H
#define RSL_JOB_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>
#include <stdint.h>

enum { JOB_MAX_RANKS = 1 << 20, JOB_MAX_SUBJOBS = 1 << 16, JOB_MAX_BYTES = 256 << 20 };
enum { JOB_MAX_SECONDS = 1000000000, JOB_MAX_PER_RANK = 1 << 16 /* CPUs or GPUs */ };
enum { JOB_MAX_EXECUTABLES = 1000 };
enum { JOB_MAX_RETRIES = 1000 };

/* Strings marked "template" are finished at the site: see rsl/template.h. */

enum place {
    PLACE_NONE,   /* not given */
    PLACE_SITE,   /* a template for a path at the site, from the working directory if relative */
    PLACE_SUBMIT, /* an absolute path on the submit host; no template */
    PLACE_URL,    /* a template for an https, http or ftp URL */
};

struct location {
    enum place place;
    char *path;
};

/* A file or folder that is copied before or after the run. */
struct transfer {
    struct location far; /* the source of an input, the target of an output */
    char *near;          /* template: its path at the site, from the working directory */
    bool shared;         /* from file_stage_in_shared; staged like any other input */
    bool patterned;      /* an output whose `far` path has %s for the site, %j for the job, %% */
    char *match; /* unless nullptr, both ends are folders, and only what matches this goes */
    int stream;  /* at the site, which lacks `far.path`: what transfer_stream() gave */
};

enum start_type { START_STRICT_BARRIER, START_LOOSE_BARRIER, START_NO_BARRIER };

/* What a back end is asked for. Zero and nullptr mean "not given". */
struct resources {
    long ranks_per_node, node_count;
    long cpus_per_rank, gpus_per_rank;
    uint64_t memory_per_rank;   /* bytes */
    double wall_time, cpu_time; /* seconds */
    char *queue, *project;
    struct strv scheduler_arguments;
    /* At the site "here": "NODE:RANKS" for each run of ranks. The list repeats if it is too short.
     */
    struct strv placement;
};

/* Ranks that run one program at one site. All zeros is a valid empty one. */
struct subjob {
    char *contact; /* as the user wrote it; nullptr for the first local site */
    char *label;
    long count;
    long appnum; /* MPI_APPNUM */
    enum start_type start;
    bool independent; /* has an MPI_COMM_WORLD of its own */

    struct location executable; /* at the site, a name without a slash is looked up in PATH */
    bool directory_first;       /* ...but only after the working directory, where GRAM looks */
    bool stage_libraries;
    struct strv arguments;    /* templates, without the program's name */
    struct strv environment;  /* templates, "NAME=value" */
    struct strv library_path; /* templates, appended to LD_LIBRARY_PATH */
    char *directory;          /* template; nullptr for the default, which is the job's own folder */
    char *scratch_parent;     /* template; where to make $(SCRATCH_DIRECTORY) */
    struct location software; /* a tree whose bin/ comes first in PATH; not at a URL */
    char *software_key;       /* for one on the submit host: see gass/install/software.h */
    char *setup;              /* shell text */
    char *username;           /* fail unless the job runs under this account */
    char *architecture;       /* fail unless the site's processors are of this kind */
    char *bind_to; /* "core", "hwthread", "socket" or "numa"; nullptr leaves ranks free */
    struct resources resources;

    struct location input; /* stdin of its first rank; PLACE_NONE leaves that to --stdin */
    /* Files that are appended to. With none, the stream comes to the terminal, as it does for
     * /dev/stdout and /dev/stderr on the submit host. */
    struct location *stdout_to, *stderr_to;
    size_t stdout_count, stderr_count;
    struct transfer *inputs, *outputs;
    size_t input_count, output_count;
    /* Inputs from the submit host that may be absent, and that are outputs too. */
    struct transfer *checkpoints;
    size_t checkpoint_count;
    struct location sync; /* a folder on the submit host that is an input and an output, as "." */
    /* Lines in gitignore's syntax: what is left out of that folder, and of every folder. */
    struct strv sync_ignore, exclude;
    struct strv executables; /* templates: inputs, or files in them, to make executable */
    struct strv clean_up;    /* templates: paths at the site to remove at the end */

    struct subjob *alternative; /* owned; tried in this one's stead if its site refuses */
};

/* How a job outlasts time limits. Zero and nullptr mean "not given". */
struct long_run {
    long retries;
    char *signal; /* as limit_parse_signal() reads it */
    double grace; /* seconds */
};

/* World ranks are dealt to sub-jobs in this order. Grow the array with ARRAY_APPEND. */
struct job {
    char *name;
    bool dry_run;
    struct strv notes; /* for the user, from the job file */
    struct long_run long_run;
    struct subjob *subjobs;
    size_t subjob_count;
};

/* Free what the sub-job holds, alternatives too, and leave it empty. */
void subjob_clear(struct subjob *subjob);

/* Give `subjob` a copy of each member of `defaults` that it leaves out; in lists, its own entries
 * come last. On an empty `subjob` this is a copy, without the alternatives. */
void subjob_inherit(struct subjob *subjob, const struct subjob *defaults);

/* Roughly how many bytes a copy takes. */
size_t subjob_weight(const struct subjob *subjob);

/* Keep only the last value of each variable in the sub-job's environment. */
void subjob_merge_environment(struct subjob *subjob);

/* The standard spelling of a `bind_to` value, or nullptr if `name` is not one. */
const char *subjob_binding(const char *name);

/* STDOUT_FILENO or STDERR_FILENO for an output that goes to that stream of gridrun's; else 0. */
int transfer_stream(const struct transfer *transfer);

/* Accepts nullptr and half-built jobs. */
void job_destroy(struct job *job);

/* A sub-job as it travels to a site, without its alternatives, and with members that were not
 * given left out. Paths on the submit host do not travel: such a location keeps its place and, for
 * the executable, the last part of its path, so a site can name it only by its position. */
json_t *subjob_to_json(const struct subjob *subjob);

/* The reverse, for JSON that anyone may have written: checks every type and range, and refuses
 * unknown members and a sub-job without a count or an executable.
 * Returns 0, or -1 with `err` set and `subjob` left empty. */
int subjob_from_json(const json_t *json, struct subjob *subjob, struct error *err);

#endif
