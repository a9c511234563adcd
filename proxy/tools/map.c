/* gridadmin map and unmap */
#include "proxy/tools/gridadmin.h"

#include "common/util/file.h"
#include "common/util/ini_file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "proxy/gridmap.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CONFIG = 1024 * 1024 };

static const struct option_spec options[] = {CONFIG_OPTION, {}};

static int note_gridmap(void *context, const char *section, const char *key, const char *value,
                        struct error *)
{
    char **gridmap = context;

    if (strcasecmp(section, "site") == 0 && strcasecmp(key, "gridmap") == 0) {
        free(*gridmap);
        *gridmap = ini_file_bare_value(value);
    }
    return 0;
}

static char *find_gridmap(const struct invocation *call, struct error *err)
{
    const char *config = option_config(call);
    char *text = file_read_text(config, MAX_CONFIG, err), *named = nullptr, *path = nullptr;
    char *folder = path_parent(config);

    if (text && ini_file_parse(config, text, note_gridmap, &named, err) == 0)
        path = path_join(folder, named ? named : GRIDMAP_DEFAULT_PATH);
    free(folder);
    free(named);
    free(text);
    return path;
}

static int run_map(const struct invocation *call, struct error *err)
{
    const char *subject = call->operands[0], *account = call->operands[1];
    char *path;

    if (subject[0] != '/' || !strchr(subject, '='))
        return error_set(err,
                         "\"%s\" is not a subject; write it as /O=Example/CN=Name, which is how "
                         "gridproxy info -identity prints it",
                         subject);
    if (!(path = find_gridmap(call, err)))
        return -1;
    int created = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (created >= 0)
        close(created);
    int before = gridmap_edit(path, subject, account, err);
    if (before >= 0 && !getpwnam(account))
        log_line("warning: this machine has no account %s; create it before jobs arrive", account);
    free(path);
    return before < 0 ? -1 : 0;
}

static int run_unmap(const struct invocation *call, struct error *err)
{
    char *path = find_gridmap(call, err);
    int before = path ? gridmap_edit(path, call->operands[0], nullptr, err) : -1;

    if (before == 0)
        error_format(err, "\"%s\" is not in %s; check its spelling", call->operands[0], path);
    free(path);
    return before > 0 ? 0 : -1;
}

const struct subcommand map_command = {
    .name = "map",
    .operands = "SUBJECT ACCOUNT",
    .summary = "Let SUBJECT run jobs under ACCOUNT, from the next connection on.",
    .min_operands = 2,
    .max_operands = 2,
    .options = options,
    .run = run_map,
};

const struct subcommand unmap_command = {
    .name = "unmap",
    .operands = "SUBJECT",
    .summary = "Take SUBJECT out of the grid-mapfile.",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .run = run_unmap,
};
