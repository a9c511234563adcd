/* Findings about a site's files, each with its place and its fix. */
#ifndef PROXY_AUDIT_H
#define PROXY_AUDIT_H

#include "common/util/error.h"

/* With a warning, the site still works. */
enum audit_severity { PROBLEM, WARNING };

/* The strings last for the call. */
struct audit_finding {
    bool is_warning;
    const char *path;
    int line; /* 0 if it concerns the whole file */
    const char *problem, *fix;
};

struct audit {
    void (*report)(void *context, const struct audit_finding *finding);
    void *context;
    int problems; /* so far */
};

/* The text reads as an error does, "problem; fix". */
void audit_report(struct audit *audit, enum audit_severity severity, const char *path, int line,
                  const char *format, ...) PRINTF_LIKE(5);

/* A `report` that writes to the log. */
void audit_log(void *context, const struct audit_finding *finding);

#endif
