/* What a site calls its part of a job. Clients send this name before they are authenticated. */
#ifndef COMMON_UTIL_JOB_NAME_H
#define COMMON_UTIL_JOB_NAME_H

#include <string.h>

enum { JOB_NAME_MAX = 40 };

/* Whether `name` can name a job at a site; it is then safe as a file's name. */
static inline bool job_name_is_valid(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.");

    return length > 0 && length < JOB_NAME_MAX && !name[length] && name[0] != '.';
}

#endif
