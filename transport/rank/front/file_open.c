/* MPI_File_open across sites. MPICH takes for granted that all ranks see one file, and would let
 * each site write its own part into its own copy. */
#include "transport/mpichx/sites.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/file_sharing.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"
#include "transport/rank/ucx/mpi_context.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <utlist.h>

enum { SITE_NAME_SIZE = 64, CAUSE_SIZE = 376, PRINTED_MAX = 10 };

/* An open file of which each site has a copy. */
struct copied {
    MPI_File file;
    struct copied *next;
};

static struct copied *copied_files;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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

/* Collective. */
static void ask_site(const struct sharing *sharing, int rank, char name[static SITE_NAME_SIZE])
{
    const char *own = getenv("GRIDRUN_SITE");

    snprintf(name, SITE_NAME_SIZE, "%s", own ? own : "?");
    PMPI_Bcast(name, SITE_NAME_SIZE, MPI_CHAR, rank, sharing->comm);
}

/* Collective. */
static void explain(const struct sharing *sharing, enum sharing_verdict verdict,
                    char text[static CAUSE_SIZE])
{
    char first[SITE_NAME_SIZE], witness[SITE_NAME_SIZE], who[3 * SITE_NAME_SIZE];

    ask_site(sharing, 0, first);
    ask_site(sharing, sharing->witness, witness);
    if (sharing->site_of[0] == sharing->site_of[sharing->witness])
        snprintf(who, sizeof who, "the nodes of site %s", first);
    else
        snprintf(who, sizeof who, "sites %s and %s", first, witness);
    if (verdict == SHARING_OTHER_FOLDER)
        snprintf(text, CAUSE_SIZE,
                 "%s do not share its folder, so each would write to its own copy; use a folder "
                 "that all sites mount (-wdir), write from one site only, or give each site a file "
                 "and a communicator",
                 who);
    else if (verdict == SHARING_OTHER_CONTENT)
        snprintf(text, CAUSE_SIZE,
                 "it differs between %s; send one file to all sites with --in, or give each site a "
                 "communicator",
                 who);
    else
        snprintf(text, CAUSE_SIZE,
                 "it is missing or unreadable at site %s, and the sites do not share its folder; "
                 "send it to all sites with --in",
                 witness);
}

/* Programs and libraries often drop an error's text, and some hide their stderr. */
static void tell_user(const char *path, const char *cause)
{
    static int printed;
    struct rank_page *page = process_page();
    char note[sizeof page->note];

    snprintf(note, sizeof note, "MPI_File_open refused %.110s: %s", path, cause);
    pthread_mutex_lock(&lock);
    if (strcmp(page->note, note) != 0 && printed < PRINTED_MAX) {
        dprintf(STDERR_FILENO, "gridrun: %s\n", note);
        printed++;
    }
    memcpy(page->note, note, sizeof note);
    pthread_mutex_unlock(&lock);
}

static int refuse(const struct sharing *sharing, enum sharing_verdict verdict)
{
    char cause[CAUSE_SIZE];

    explain(sharing, verdict, cause);
    if (sharing->rank == 0)
        tell_user(sharing->path, cause);
    /* No rank may end the job before the user has been told. */
    PMPI_Barrier(sharing->comm);
    int code = library_make_error(MPI_ERR_IO, "MPI_File_open", cause);
    LIBRARY_CALL(File_call_errhandler)(MPI_FILE_NULL, code);
    return code;
}

/* The site of each rank, to free; or nullptr if there is nothing to check. */
static int *find_sites(any_handle comm, int *size)
{
    const struct rank_layout *layout = process_layout();

    if (!layout || layout->site_count == 1 || mpi_context.some_are_unseen)
        return nullptr;
    int *site_of = sites_of_ranks((MPI_Comm)comm, size);
    for (int rank = 1; site_of && rank < *size; rank++)
        if (site_of[rank] != site_of[0])
            return site_of;
    free(site_of);
    return nullptr;
}

static void note_copied(MPI_File file)
{
    struct copied *copied = heap_zeroed(1, sizeof *copied);

    copied->file = file;
    pthread_mutex_lock(&lock);
    LL_PREPEND(copied_files, copied);
    pthread_mutex_unlock(&lock);
}

ENTRY(File_open, (any_handle comm, const char *name, int mode, any_handle info, MPI_File *file),
      (comm, name, mode, info, file))
{
    struct sharing sharing = {.comm = (MPI_Comm)comm};
    int *site_of = name && file ? find_sites(comm, &sharing.size) : nullptr;
    int result;

    if (!site_of)
        return ENTRY_REAL(File_open)(comm, name, mode, info, file);
    LIBRARY_CALL(Comm_rank)(sharing.comm, &sharing.rank);
    sharing.site_of = site_of;
    sharing.path = skip_driver(name);
    enum sharing_verdict verdict = sharing_judge(&sharing, mode);
    *file = MPI_FILE_NULL;
    if (verdict == SHARING_ONE_FILE || verdict == SHARING_EQUAL_COPIES)
        result = ENTRY_REAL(File_open)(comm, name, mode, info, file);
    else
        result = refuse(&sharing, verdict);
    if (verdict == SHARING_EQUAL_COPIES && result == MPI_SUCCESS)
        note_copied(*file);
    free(site_of);
    return result;
}

ENTRY(File_close, (MPI_File * file), (file))
{
    struct copied *copied = nullptr;

    pthread_mutex_lock(&lock);
    if (file)
        LL_SEARCH_SCALAR(copied_files, copied, file, *file);
    if (copied)
        LL_DELETE(copied_files, copied);
    pthread_mutex_unlock(&lock);
    free(copied);
    return ENTRY_REAL(File_close)(file);
}

/* MPICH keeps the shared pointer in a hidden file beside the file, so each site would have one. */
static void require_one_file(MPI_File file, const char *function)
{
    struct copied *copied;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(copied_files, copied, file, file);
    pthread_mutex_unlock(&lock);
    if (copied)
        process_fail("the program called %s, but each site has its own copy of the file, so they "
                     "have no shared file pointer; use MPI_File_read_at, or a folder that all "
                     "sites mount",
                     function);
}

/* The other arguments are passed on untouched, so only their number matters. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define USES_SHARED_POINTER(name, parameters, arguments)                                           \
    ENTRY(name, parameters, arguments)                                                             \
    {                                                                                              \
        require_one_file(file, "MPI_" #name);                                                      \
        return ENTRY_REAL(name) arguments;                                                         \
    }
#define WITH_3(name)                                                                               \
    USES_SHARED_POINTER(name, (MPI_File file, any_handle a, any_handle b, any_handle c),           \
                        (file, a, b, c))
#define WITH_4(name)                                                                               \
    USES_SHARED_POINTER(name,                                                                      \
                        (MPI_File file, any_handle a, any_handle b, any_handle c, any_handle d),   \
                        (file, a, b, c, d))
/* NOLINTEND(bugprone-macro-parentheses) */

WITH_4(File_read_shared)
WITH_4(File_read_shared_c)
WITH_4(File_iread_shared)
WITH_4(File_iread_shared_c)
WITH_4(File_read_ordered)
WITH_4(File_read_ordered_c)
WITH_3(File_read_ordered_begin)
WITH_3(File_read_ordered_begin_c)
USES_SHARED_POINTER(File_get_position_shared, (MPI_File file, void *offset), (file, offset))
