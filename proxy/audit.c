#include "proxy/audit.h"

#include "common/util/log.h"
#include "common/util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void audit_report(struct audit *audit, enum audit_severity severity, const char *path, int line,
                  const char *format, ...)
{
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char *split = strstr(text, "; ");
    struct audit_finding finding = {.is_warning = severity == WARNING,
                                    .path = path,
                                    .line = line,
                                    .problem = text,
                                    .fix =
                                        split ? split + 2 : "check the path and its permissions"};
    if (split)
        *split = '\0';
    if (severity == PROBLEM)
        audit->problems++;
    audit->report(audit->context, &finding);
}

void audit_log(void *, const struct audit_finding *finding)
{
    const char *severity = finding->is_warning ? "warning: " : "";

    if (finding->line)
        log_line("%s%s:%d: %s; %s", severity, finding->path, finding->line, finding->problem,
                 finding->fix);
    else
        log_line("%s%s: %s; %s", severity, finding->path, finding->problem, finding->fix);
}
