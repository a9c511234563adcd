/* The one table of RSL attributes, and how each kind of them is read. */
#ifndef RSL_ATTRIBUTES_H
#define RSL_ATTRIBUTES_H

#include "rsl/job.h"
#include "rsl/tree.h"

enum { ATTRIBUTES_MAX = 128 };

/* A sub-job while its relations are read, with what does not go straight into the model. */
struct draft {
    struct subjob subjob; /* first, so that an attribute's offset also serves a bare sub-job */
    char *job_name;
    struct long_run long_run;
    bool dry_run, single, search_path, join;
    long appnum, duroc_index; /* -1 unless given */
    struct strv notes;
    bool xrsl; /* an attribute was used that gives relative paths xRSL's meaning */
    bool seen[ATTRIBUTES_MAX];
    const struct rsl_node *scratch_use; /* a value that holds $(SCRATCH_DIRECTORY) */
};

enum form {
    /* One value. */
    FORM_TEXT,     /* char *, known before the job is sent */
    FORM_TEMPLATE, /* char * */
    FORM_CONTACT,
    FORM_BINDING,
    FORM_SIGNAL,
    FORM_COUNT,     /* long, from 1 to `max` */
    FORM_INDEX,     /* long, from 0 to `max` */
    FORM_MINUTES,   /* double; of two attributes for one limit, the shorter holds */
    FORM_MEGABYTES, /* uint64_t; of two attributes for one need, the larger holds */
    FORM_FLAG,
    FORM_JOB_TYPE,
    FORM_START_TYPE,
    FORM_COMMS_TYPE,
    FORM_LOCATION,
    FORM_IGNORED, /* changes nothing; if `harmless` is set, other values are refused */
    /* Any number of values. */
    FORM_REFUSED,
    FORM_HINT, /* cannot change the result; gets a note unless its value is `harmless` */
    FORM_TEXTS,
    FORM_TEMPLATES,
    FORM_DESTINATIONS, /* struct location *, each value bare or in parentheses */
    /* Pairs, which in xRSL options may follow. */
    FORM_ENVIRONMENT,
    FORM_STAGE_IN,
    FORM_STAGE_OUT,
    FORM_XRSL_IN,
    FORM_XRSL_OUT,
};

struct attribute {
    const char *name;
    enum form form;
    size_t offset, count_offset; /* in struct draft */
    long max;
    bool repeats;           /* a second relation adds to the first */
    bool synonym;           /* never written out, since an earlier row means the same */
    bool shared, patterned; /* of the transfers that it lists */
    bool matches;           /* each of them has a pattern, as a third value */
    const char *harmless, *reason;
};

/* Ends with a nullptr name. */
extern const struct attribute attributes[];

/* The row for `name`, ignoring case and underscores; or nullptr with `err` suggesting a name. */
const struct attribute *attribute_find(const char *name, struct error *err);

/* Read one relation of a resolved tree into `draft`. Returns 0, or -1 with `err` set. */
int relation_read(const struct source *source, struct rsl_node *relation, struct draft *draft,
                  struct error *err);

/* The variable by which MPICH-G2's files put their sub-jobs in order. */
#define DUROC_INDEX "GLOBUS_DUROC_SUBJOB_INDEX"

#endif
