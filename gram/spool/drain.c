#include "gram/spool/drain.h"

#include "common/util/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REASON_MAX = 512 };
static const char file_name[] = "drained";

int drain_begin(const struct agent_config *config, const char *reason, struct error *err)
{
    reason = reason ? reason : "";
    if (strlen(reason) > REASON_MAX)
        return error_set(err, "the reason is longer than %d bytes; shorten it", REASON_MAX);
    char *path = path_join(config->spool, file_name);
    int result =
        file_replace(path, reason, strlen(reason), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH, err);
    free(path);
    if (result < 0)
        error_format(err, "%s; run this under the agent's account, once it has made its spool",
                     err->text);
    return result;
}

int drain_end(const struct agent_config *config, struct error *err)
{
    char *path = path_join(config->spool, file_name);
    int result =
        unlink(path) < 0 && errno != ENOENT ? error_set(err, "cannot remove %s: %m", path) : 0;

    free(path);
    return result;
}

int drain_check(const struct agent_config *config, struct error *err)
{
    char *path = path_join(config->spool, file_name);
    struct error absent;
    char *reason = file_read(path, REASON_MAX, nullptr, &absent);
    int result = 0;

    if (reason)
        result = error_set(err, "it is drained, and takes no new jobs%s%s; try again later",
                           *reason ? ": " : "", reason);
    free(reason);
    free(path);
    return result;
}
