/* MPI_File_open and MPI_File_delete in a job with several sites. MPICH takes for granted that all
 * ranks see one file, and would let each site write its own part into its own copy. So a file that
 * they do not all see gets a home: one rank, through which all of them use it. */
#include "transport/mpichx/sites.h"
#include "transport/rank/files/file_calls.h"
#include "transport/rank/files/file_server.h"
#include "transport/rank/files/file_sharing.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/files/stand_in.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/ucx/mpi_context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { SITE_NAME_SIZE = 64 };

/* A name may begin with one of ROMIO's drivers. */
static const char *skip_driver(const char *name)
{
    static const char *const drivers[] = {
        "ufs:",    "nfs:",  "xfs:", "pvfs2:",   "gpfs:",  "panfs:",
        "lustre:", "daos:", "ime:", "quobyte:", "testfs:"};

    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (strncasecmp(name, drivers[i], strlen(drivers[i])) == 0)
            return name + strlen(drivers[i]);
    return name;
}

/* Collective. Tell the user of a copy that is passed over. */
static void explain(const struct sharing *sharing, enum sharing_verdict verdict)
{
    const char *own = getenv("GRIDRUN_SITE");
    char other[SITE_NAME_SIZE];

    snprintf(other, sizeof other, "%s", own ? own : "?");
    PMPI_Bcast(other, sizeof other, MPI_CHAR, sharing->witness, sharing->comm);
    if (sharing->rank == 0)
        file_tell_user(
            verdict == SHARING_OTHER_CONTENT
                ? "%.200s differs between sites %s and %s, so all ranks read the first's"
                : "%.200s is missing at site %s, which has rank 0, though site %s has it; "
                  "send it to all sites with --in",
            sharing->path, own ? own : "?", other);
}

static bool has_several_sites(void)
{
    return process_layout() && process_layout()->site_count > 1 && !mpi_context.some_are_unseen;
}

static bool spans_sites(const struct sharing *sharing)
{
    for (int rank = 1; rank < sharing->size; rank++)
        if (sharing->site_of[rank] != sharing->site_of[0])
            return true;
    return false;
}

/* The name may have come to mean another file at its home, where a link has moved. */
static bool means_another_file(const char *path, file_id export)
{
    char exported[PATH_MAX];

    if (file_id_rank(export) != process_page()->rank)
        return false;
    if (!file_server_path(export, exported))
        return true;
    char *then = stand_in_absolute(exported), *now = stand_in_absolute(path);
    const bool differs = strcmp(then, now) != 0;
    free(then);
    free(now);
    return differs;
}

/* Collective. Number the opening, and learn whether the name has a home already. */
static struct file_address agree_on_address(const struct sharing *sharing)
{
    static _Atomic uint32_t count;
    /* Signed, since MPICH 4.0 compares unsigned numbers as if they were. */
    int64_t ids[] = {(int64_t)stand_in_export(sharing->path), 0};

    if (sharing->rank == 0)
        ids[1] = (int64_t)process_page()->rank << 32 | ++count;
    PMPI_Allreduce(MPI_IN_PLACE, ids, 2, MPI_INT64_T, MPI_MAX, sharing->comm);
    if (ids[0]) {
        ids[0] = means_another_file(sharing->path, ids[0]) ? 0 : ids[0];
        PMPI_Allreduce(MPI_IN_PLACE, ids, 1, MPI_INT64_T, MPI_MIN, sharing->comm);
    }
    return (struct file_address){.export = ids[0], .opening = ids[1]};
}

typedef int open_function(any_handle comm, const char *name, int mode, any_handle info,
                          MPI_File *file);

/* Rank 0 is the home of a name that has none. The others ask for it only after ROMIO's first
 * collective, and so after the export. */
static int open_with_home(const struct sharing *sharing, struct file_address address,
                          enum romio_use use, int mode, MPI_Info info, MPI_File *file,
                          open_function *open_real)
{
    const bool is_new = !address.export;

    if (is_new)
        address.export = address.opening;
    if (file_id_rank(address.export) == process_page()->rank) {
        char *path = use == ROMIO_HOME ? stand_in_unresolved(sharing->path) : nullptr;

        file_server_export(address.export, path, sharing_changes(mode));
        free(path);
    }
    char *name = romio_name(sharing->path, &address, use);
    MPI_Info hints = romio_first_hints(info, use);
    int result = open_real(sharing->comm, name, mode, hints, file);
    LIBRARY_CALL(Info_free)(&hints);
    free(name);
    if (result == MPI_SUCCESS)
        file_calls_adopt(*file, sharing->comm, mode, sharing->path, &address, use);
    else if (is_new)
        file_server_withdraw(address.export);
    return result;
}

ENTRY(File_open, (any_handle comm, const char *name, int mode, any_handle info, MPI_File *file),
      (comm, name, mode, info, file))
{
    struct sharing sharing = {.comm = (MPI_Comm)comm};
    int *site_of =
        name && file && has_several_sites() ? sites_of_ranks(sharing.comm, &sharing.size) : nullptr;
    enum sharing_verdict verdict = SHARING_ONE_FILE;

    if (!site_of)
        return ENTRY_REAL(File_open)(comm, name, mode, info, file);
    LIBRARY_CALL(Comm_rank)(sharing.comm, &sharing.rank);
    sharing.site_of = site_of;
    sharing.path = skip_driver(name);
    const struct file_address address = agree_on_address(&sharing);
    if (address.export)
        verdict = SHARING_APART;
    else if (spans_sites(&sharing))
        verdict = sharing_judge(&sharing, mode);
    free(site_of);
    if (verdict == SHARING_ONE_FILE)
        return ENTRY_REAL(File_open)(comm, name, mode, info, file);
    if (verdict == SHARING_OTHER_CONTENT || verdict == SHARING_NOT_AT_FIRST)
        explain(&sharing, verdict);
    return open_with_home(&sharing, address,
                          verdict == SHARING_EQUAL_COPIES ? ROMIO_COPY : ROMIO_HOME, mode,
                          (MPI_Info)info, file, ENTRY_REAL(File_open));
}

ENTRY(File_delete, (const char *name, any_handle info), (name, info))
{
    const struct file_address address = {.export = name ? stand_in_export(skip_driver(name)) : 0};

    if (!address.export)
        return ENTRY_REAL(File_delete)(name, info);
    char *at_home = romio_name(skip_driver(name), &address, ROMIO_HOME);
    int result = ENTRY_REAL(File_delete)(at_home, info);
    free(at_home);
    /* The name goes here too, be it a stand-in's or a copy's. */
    if (result == MPI_SUCCESS)
        unlink(skip_driver(name));
    return result;
}
