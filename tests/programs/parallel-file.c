/* parallel-file ACTION NAME: use a file through MPI-IO. Each rank prints "RANK RESULT".
 *
 *   create, update   each rank writes its digit at its place; the second needs the file to exist
 *   read, ordered    each rank prints the byte at its place; the second by the shared file pointer
 *   by-site          as create, but on a communicator for each site
 *   session          as create, on a session's communicator; MPICH opens no file without MPI_Init
 *   fatal            as create, with errors fatal
 *   synced, unclosed as create, with MPI_File_sync, or without MPI_File_close
 *   marked           as read, after the last rank has put an X at its place behind MPI's back
 *   together         as create, by a collective call
 *   aborted          as create; the last rank then aborts, while the others wait
 *   meddle           as read; then the last rank tries by itself to delete the file and to write it
 *
 * After an error, RESULT is the call, "io" or "other" for the error's class, and its text. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *action;

static int is(const char *name)
{
    return strcmp(action, name) == 0;
}

static int failed(int rank, const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int class, length;

    if (error == MPI_SUCCESS)
        return 0;
    MPI_Error_class(error, &class);
    MPI_Error_string(error, text, &length);
    for (char *newline; (newline = strchr(text, '\n'));)
        *newline = ' ';
    printf("%d %s %s %s\n", rank, call, class == MPI_ERR_IO ? "io" : "other", text);
    return 1;
}

static void use_file(MPI_Comm comm, const char *name)
{
    int reads = is("read") || is("ordered") || is("meddle") || is("marked"), rank, size;
    int mode = reads ? MPI_MODE_RDONLY : MPI_MODE_RDWR | (is("update") ? 0 : MPI_MODE_CREATE);
    MPI_File file;

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (failed(rank, "open", MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file)))
        return;
    if (is("marked") && rank == size - 1 && pwrite(open(name, O_WRONLY), "X", 1, rank) != 1)
        abort();
    char byte = reads ? '?' : '0' + rank;
    if (is("ordered"))
        MPI_File_read_ordered(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    else if (reads)
        MPI_File_read_at_all(file, rank, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    else if (is("together"))
        failed(rank, "write",
               MPI_File_write_at_all(file, rank, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    else
        MPI_File_write_at(file, rank, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    if (is("aborted") && rank == size - 1)
        MPI_Abort(comm, 7);
    if (is("synced"))
        failed(rank, "sync", MPI_File_sync(file));
    if (is("unclosed") || !failed(rank, "close", MPI_File_close(&file)))
        printf("%d %c\n", rank, byte);
    if (is("meddle") && rank == size - 1) {
        failed(rank, "delete", MPI_File_delete(name, MPI_INFO_NULL));
        failed(rank, "open",
               MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    }
}

static int use_session(const char *name)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Init(nullptr, nullptr);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    use_file(comm, name);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    const char *site = getenv("GRIDRUN_SITE");
    MPI_Comm comm = MPI_COMM_WORLD;

    action = argv[1];
    if (is("session"))
        return use_session(argv[2]);
    MPI_Init(&argc, &argv);
    if (site && is("by-site"))
        MPI_Comm_split(MPI_COMM_WORLD, site[strlen(site) - 1], 0, &comm);
    if (is("fatal"))
        MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    use_file(comm, argv[2]);
    return MPI_Finalize();
}
