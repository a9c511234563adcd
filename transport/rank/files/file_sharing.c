/* The collectives here are called by their PMPI names, and so are this library's own. */
#include "transport/rank/files/file_sharing.h"

#include "transport/rank/files/file_digest.h"
#include "transport/rank/front/shm_marks.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef FUSE_SUPER_MAGIC /* in headers before Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

enum { LINKS_MAX = 40, PATH_ROOM = PATH_MAX + NAME_MAX };

/* Whether `condition` holds on all ranks. If not, the first where it fails becomes the witness. */
static bool holds_everywhere(struct sharing *sharing, bool condition)
{
    int first = condition ? sharing->size : sharing->rank;

    PMPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, sharing->comm);
    if (first < sharing->size)
        sharing->witness = first;
    return first == sharing->size;
}

/* The path of `name` in the folder that holds `path`. */
static void name_beside(const char *path, const char *name, char beside[static PATH_ROOM])
{
    int folder_length = name[0] == '/' ? 0 : (int)(basename(path) - path);

    if (snprintf(beside, PATH_ROOM, "%.*s%s", folder_length, path, name) >= PATH_ROOM)
        beside[0] = '\0';
}

/* Unlike realpath(), this works for a file that is yet to be made. */
static void follow_links(const char *path, char final[static PATH_ROOM])
{
    char link[PATH_ROOM], target[PATH_MAX];

    snprintf(final, PATH_ROOM, "%s", path);
    for (int i = 0; i < LINKS_MAX; i++) {
        ssize_t length = readlink(final, target, sizeof target - 1);
        if (length <= 0)
            return;
        target[length] = '\0';
        memcpy(link, final, PATH_ROOM);
        name_beside(link, target, final);
    }
}

/* What tells a file from its copies. All zeros for one that is not there. */
struct identity {
    uint64_t type, links, inode, size, changed_seconds, changed_nanoseconds;
};

static struct identity identify(const char *path)
{
    struct statx status;

    if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) < 0)
        return (struct identity){};
    /* Every node's /dev/null serves as well as any other. */
    if (S_ISCHR(status.stx_mode))
        return (struct identity){.type = S_IFCHR};
    return (struct identity){status.stx_mode & S_IFMT, status.stx_nlink,
                             status.stx_ino,           status.stx_size,
                             status.stx_ctime.tv_sec,  status.stx_ctime.tv_nsec};
}

/* Sets `first` to what rank 0 sees. */
static bool has_one_identity(struct sharing *sharing, struct identity *first)
{
    struct identity own = identify(sharing->path);

    *first = own;
    PMPI_Bcast(first, sizeof *first, MPI_BYTE, 0, sharing->comm);
    return holds_everywhere(sharing, memcmp(first, &own, sizeof own) == 0);
}

/* Make an empty file with a new name in the file's folder. If that fails, `name` is empty. */
static void make_probe(const char *path, char name[static NAME_MAX], char probe[static PATH_ROOM])
{
    char file[PATH_ROOM], here[PATH_ROOM], folder[PATH_MAX];
    uint64_t random;

    name[0] = '\0';
    follow_links(path, file);
    name_beside(file, ".", here);
    if (!realpath(here, folder) || getrandom(&random, sizeof random, 0) != sizeof random)
        return;
    snprintf(name, NAME_MAX, ".gridrun-probe-%016" PRIx64, random);
    snprintf(probe, PATH_ROOM, "%s/%s", folder, name);
    leftovers_mark(probe);
    int fd = open(probe, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0) {
        close(fd);
        return;
    }
    leftovers_unmark(probe);
    name[0] = '\0';
}

/* No cache can hold that the probe is absent, since nobody has asked for its name before. The
 * file's own name is looked up last, as a cache would remember that it is not there yet. */
static bool sees_probe(const char *path, const char *name)
{
    char file[PATH_ROOM], probe[PATH_ROOM];
    struct stat status;

    name_beside(path, name, probe);
    if (lstat(probe, &status) == 0)
        return true;
    follow_links(path, file);
    name_beside(file, name, probe);
    return lstat(probe, &status) == 0;
}

enum folder { FOLDER_SHARED, FOLDER_NOT_SHARED, FOLDER_CLOSED };

static enum folder probe_folder(struct sharing *sharing)
{
    char name[NAME_MAX] = "", probe[PATH_ROOM];

    if (sharing->rank == 0)
        make_probe(sharing->path, name, probe);
    PMPI_Bcast(name, sizeof name, MPI_CHAR, 0, sharing->comm);
    if (!name[0])
        return FOLDER_CLOSED;
    bool shared = holds_everywhere(sharing, sharing->rank == 0 || sees_probe(sharing->path, name));
    if (sharing->rank == 0) {
        unlink(probe);
        leftovers_unmark(probe);
    }
    return shared ? FOLDER_SHARED : FOLDER_NOT_SHARED;
}

static bool caches_names(const char *folder)
{
    struct statfs system;

    return statfs(folder, &system) == 0
           && (system.f_type == NFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC);
}

/* Have the node forget that the file was absent. NFS does so when it sees that the folder has
 * changed, and FUSE when it is asked to make the name, as by a link that cannot succeed. */
static void refresh_name(const char *path, const char *folder)
{
    identify(folder);
    if (link("/", path) < 0)
        identify(path);
}

/* MPICH has every rank look for a new file before one creates it, and a node that caches the answer
 * then cannot open it. Elsewhere creation is left to MPICH, for its hints on striping. */
static void create_through_caches(const struct sharing *sharing, const char *folder)
{
    if (sharing->rank == 0) {
        int fd = open(sharing->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (fd >= 0)
            close(fd);
    }
    PMPI_Barrier(sharing->comm);
    refresh_name(sharing->path, folder);
}

static enum sharing_verdict judge_for_writing(struct sharing *sharing)
{
    enum folder folder = probe_folder(sharing);
    struct identity first;

    if (folder == FOLDER_SHARED)
        return SHARING_ONE_FILE;
    /* Machines made from one image agree on the identity of their files. So an equal identity
     * overrules a failed probe only for a device, or for a file with several hard links. */
    if (has_one_identity(sharing, &first)
        && (folder == FOLDER_CLOSED || first.type == S_IFCHR || first.links > 1))
        return SHARING_ONE_FILE;
    return SHARING_APART;
}

/* The ranks of a site share the work of reading its copy. */
static enum sharing_verdict compare_copies(struct sharing *sharing)
{
    const int site = sharing->site_of[sharing->rank], sites = (int)process_layout()->site_count;
    uint64_t *digests = heap_zeroed(sites, sizeof *digests);
    enum sharing_verdict verdict = SHARING_APART;
    int part = 0, parts = 0;

    for (int rank = 0; rank < sharing->size; rank++) {
        if (rank == sharing->rank)
            part = parts;
        if (sharing->site_of[rank] == site)
            parts++;
    }
    if (holds_everywhere(sharing, digest_part(sharing->path, part, parts, &digests[site]))) {
        PMPI_Allreduce(MPI_IN_PLACE, digests, sites, MPI_UINT64_T, MPI_SUM, sharing->comm);
        verdict = holds_everywhere(sharing, digests[site] == digests[sharing->site_of[0]])
                      ? SHARING_EQUAL_COPIES
                      : SHARING_OTHER_CONTENT;
    }
    free(digests);
    return verdict;
}

static enum sharing_verdict judge_for_reading(struct sharing *sharing)
{
    struct identity first;

    /* Not every file system shows all its clients the same inode numbers. */
    if (has_one_identity(sharing, &first) || probe_folder(sharing) == FOLDER_SHARED)
        return SHARING_ONE_FILE;
    const bool has_copy = identify(sharing->path).type == S_IFREG;
    if (!first.type)
        return holds_everywhere(sharing, !has_copy) ? SHARING_APART : SHARING_NOT_AT_FIRST;
    return holds_everywhere(sharing, has_copy) ? compare_copies(sharing) : SHARING_APART;
}

enum sharing_verdict sharing_judge(struct sharing *sharing, int mode)
{
    enum { WRITES = 1, CREATES = 2, CACHES = 4 };
    char folder[PATH_ROOM];
    int facts = sharing_changes(mode) ? WRITES : 0;

    name_beside(sharing->path, ".", folder);
    if (facts && mode & MPI_MODE_CREATE && !(mode & MPI_MODE_EXCL))
        facts |= CREATES;
    if (caches_names(folder))
        facts |= CACHES;
    /* This also lets every rank finish what it did to the file before the call. */
    PMPI_Allreduce(MPI_IN_PLACE, &facts, 1, MPI_INT, MPI_BOR, sharing->comm);
    if (facts & CACHES && !(mode & MPI_MODE_CREATE))
        refresh_name(sharing->path, folder);
    enum sharing_verdict verdict =
        facts & WRITES ? judge_for_writing(sharing) : judge_for_reading(sharing);
    if (verdict == SHARING_ONE_FILE && facts & CACHES && facts & CREATES)
        create_through_caches(sharing, folder);
    return verdict;
}
