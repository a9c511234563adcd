#include "launcher/cli/describe_sync.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/transfer/filter.h"
#include "rsl/template.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { IGNORE_FILE_MAX = 256 << 10 };

static int read_ignore_file(const char *folder, struct strv *lines, struct error *err)
{
    char *path = path_join(folder, SYNC_IGNORE_FILE);
    struct stat status;
    bool is_absent = lstat(path, &status) < 0 && errno == ENOENT;
    char *text = is_absent ? xstrdup("") : file_read_text(path, IGNORE_FILE_MAX, err);
    int result = text ? 0 : -1;

    if (text)
        strv_split(lines, text, "\n");
    free(text);
    free(path);
    return result;
}

static int complete_subjob(struct subjob *subjob, struct error *err)
{
    struct subjob first = {};
    struct stat status;

    if (stat(subjob->sync.path, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_set(err, "cannot sync %s, which is not a folder", subjob->sync.path);
    strv_add_all(&first.sync_ignore, (char *[]){".git", "__pycache__", nullptr});
    /* Python's cache would not come home, and so would keep every job's folder at the sites. */
    if (!subjob->directory && !strv_get(&subjob->environment, "PYTHONDONTWRITEBYTECODE"))
        strv_add(&first.environment, "PYTHONDONTWRITEBYTECODE=1");
    int result = read_ignore_file(subjob->sync.path, &first.sync_ignore, err);
    subjob_inherit(subjob, &first);
    subjob_clear(&first);
    return result;
}

int describe_sync(struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->subjob_count; i++)
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            if (choice->sync.place != PLACE_NONE && complete_subjob(choice, err) < 0)
                return -1;
    return 0;
}

static bool is_synced(const struct subjob *subjob, const char *path)
{
    json_t *lines = json_strv(&subjob->sync_ignore);
    char *part = xstrdup(path);

    json_t *more = json_strv(&subjob->exclude), *description = json_pack("{so}", "exclude", lines);
    json_array_extend(lines, more);
    struct filter *filter = filter_create(description);
    bool passes = filter_judge(filter, part, false) == FILTER_IN;
    for (char *slash; passes && (slash = strrchr(part, '/'));) {
        *slash = '\0';
        passes = filter_judge(filter, part, true) == FILTER_IN;
    }
    filter_destroy(filter);
    json_decref(description);
    json_decref(more);
    free(part);
    return passes;
}

/* Real paths are compared, since a link in the folder may lead to what is left out. */
static void place_program(struct subjob *subjob)
{
    char *folder = realpath(subjob->sync.path, nullptr),
         *program = realpath(subjob->executable.path, nullptr);
    char *named = path_of_entry(subjob->executable.path);

    if (folder && program && named && strcmp(program, named) == 0 && strcmp(program, folder) != 0
        && path_lies_within(program, folder) && access(program, X_OK) == 0
        && is_synced(subjob, program + strlen(folder) + 1)) {
        char *relative = xasprintf(".%s", program + strlen(folder));
        replace_text(&subjob->executable.path, template_quote(relative));
        subjob->executable.place = PLACE_SITE;
        free(relative);
    }
    free(named);
    free(program);
    free(folder);
}

/* A dry run sends no inputs, and libraries are found only for a program that is staged. */
void describe_sync_programs(struct job *job)
{
    for (struct subjob *subjob = job->subjobs; subjob < job->subjobs + job->subjob_count; subjob++)
        if (subjob->sync.place == PLACE_SUBMIT && subjob->executable.place == PLACE_SUBMIT
            && !subjob->stage_libraries && !job->dry_run)
            place_program(subjob);
}
