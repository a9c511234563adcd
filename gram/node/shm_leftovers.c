#include "gram/node/shm_leftovers.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder's name ends in the random letters of mkdtemp(). */
char *leftovers_prefix(const char *node_folder)
{
    static_assert(sizeof "/dev/shm/gridrun-XXXXXX" == sizeof RANK_MPICH_TEMPORARY,
                  "the prefix fits MPICH's template");
    return xasprintf("/dev/shm/gridrun-%s", node_folder + strlen(node_folder) - strlen("XXXXXX"));
}

static void remove_stand_in(const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && (S_ISSOCK(status.st_mode) || S_ISDIR(status.st_mode)))
        remove(path);
}

/* Anybody can make files in /dev/shm, so only this account's are trusted. */
static void remove_marked(const char *path)
{
    char target[PATH_MAX] = "";
    struct stat status;

    if (lstat(path, &status) < 0 || status.st_uid != geteuid())
        return;
    const bool is_link = readlink(path, target, sizeof target - 1) > 0;
    if (is_link && strstr(path, RANK_STAND_IN_MARK))
        remove_stand_in(target);
    else if (is_link)
        unlink(target);
    file_remove_tree(path);
}

void leftovers_remove_files(const char *node_folder)
{
    char *prefix = leftovers_prefix(node_folder), *pattern = xasprintf("%s*", prefix);
    glob_t found = {};

    glob(pattern, 0, nullptr, &found);
    for (size_t i = found.gl_pathc; i > 0; i--)
        remove_marked(found.gl_pathv[i - 1]);
    globfree(&found);
    free(pattern);
    free(prefix);
}

void leftovers_remove_segments(const struct rank_page *page, time_t since)
{
    struct shmid_ds segment;
    struct shm_info usage;

    if (!page || !(page->flags & RANK_TAKEN))
        return;
    int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&usage);
    for (int index = 0; index <= last; index++) {
        int id = shmctl(index, SHM_STAT, &segment);
        if (id >= 0 && segment.shm_cpid == page->pid && segment.shm_ctime >= since
            && segment.shm_perm.cuid == geteuid() && segment.shm_perm.__key == IPC_PRIVATE
            && segment.shm_nattch == 0)
            shmctl(id, IPC_RMID, nullptr);
    }
}
