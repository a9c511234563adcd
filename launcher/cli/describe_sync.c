#include "launcher/cli/describe_sync.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <errno.h>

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
    struct subjob first = {0};
    struct stat status;

    if (stat(subjob->sync.path, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_set(err, "cannot sync %s, which is not a folder", subjob->sync.path);
    strv_add_all(&first.sync_ignore, (char *[]){".git", "__pycache__", NULL});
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
