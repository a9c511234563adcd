/* What gridcheck has found, and how it is printed. */
#ifndef LAUNCHER_CHECK_FINDINGS_H
#define LAUNCHER_CHECK_FINDINGS_H

#include "common/util/error.h"

#include <jansson.h>

/* From the bottom up. */
enum layer {
    LAYER_NAME,
    LAYER_PORT,
    LAYER_TLS,
    LAYER_LOGIN, /* replaces name, port and TLS at a site that is reached through ssh */
    LAYER_MAPPING,
    LAYER_CLOCK,
    LAYER_CREDENTIAL,
    LAYER_STAGING,
    LAYER_BACKEND,
    LAYER_SITE_MPI,
    LAYER_CROSS_MPI,
    LAYER_SPEED,
    /* What the tester runs over. */
    LAYER_VENDOR_ROUTE,
    LAYER_TCP_ROUTE,
    LAYER_CARRIER, /* this and the next replace the TCP route where jobs are carried */
    LAYER_TRANSLATION,
    LAYER_MIXED_ROUTES,
    LAYER_COLLECTIVES,
    LAYER_SHARED, /* the program, or what all routes share; used only in a verdict */
};

enum result { RESULT_SKIP, RESULT_PASS, RESULT_FAIL };

struct finding {
    enum layer layer;
    enum result result;
    json_t *sites;        /* their names; empty for all of them */
    char *detail;         /* of a failure: "what went wrong; what to do". May be nullptr */
    double latency, rate; /* for LAYER_SPEED: seconds, and bytes a second */
};

/* All zeros is the empty list. */
struct findings {
    struct finding *items;
    size_t count;
    const char *tester;     /* its name, once one has run */
    struct finding verdict; /* set if a tester's run failed; then it is the fault to report */
};

/* Make the `sites` of a finding from up to two names. Either may be nullptr. */
json_t *findings_name_sites(const char *first, const char *second);

/* Takes the reference to `sites`. The result is good until the next call. */
struct finding *findings_add(struct findings *findings, enum layer layer, json_t *sites,
                             enum result result, const char *detail);

/* Count the findings with this result in the layers from `from` to `to`. */
size_t findings_count(const struct findings *findings, enum layer from, enum layer to,
                      enum result result);

/* Drop all but the first `count`. */
void findings_truncate(struct findings *findings, size_t count);

/* The verdict, or else the failure in the lowest layer; nullptr if nothing has failed. */
const struct finding *findings_fault(const struct findings *findings);

const char *findings_title(enum layer layer);

/* Both print on stdout. */
void findings_print_table(const struct findings *findings);
void findings_print_json(const struct findings *findings);

void findings_clear(struct findings *findings);

#endif
