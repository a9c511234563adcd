/* The calls that would add processes to a job. They fail at once, where MPICH would wait. */
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"

#include <stdio.h>

static bool errors_are_fatal(any_handle comm)
{
    int (*get_handler)(any_handle, void *) = library_require("PMPI_Comm_get_errhandler");
    int (*free_handler)(void *) = library_require("PMPI_Errhandler_free");
    union {
        int narrow;
        any_handle wide;
    } room;

    if (get_handler(comm, &room) != MPI_SUCCESS)
        return true;
    const any_handle handler = library_has_mpich_abi() ? room.narrow : room.wide;
    free_handler(&room);
    return handler == library_handle(MPI_ERRORS_ARE_FATAL, 0x141, "ompi_mpi_errors_are_fatal")
           || handler == library_handle(MPI_ERRORS_ABORT, 0x142, "ompi_mpi_errors_abort");
}

/* Versions of MPI differ on which of these two gets an error that concerns no communicator. */
static any_handle find_default_comm(void)
{
    const any_handle self = library_handle(MPI_COMM_SELF, 0x102, "ompi_mpi_comm_self");

    return errors_are_fatal(self) ? LIBRARY_WORLD : self;
}

static int make_code(const char *function, const char *text)
{
    enum { OPEN_MPI_UNSUPPORTED = 52, STANDARD_UNSUPPORTED = 55 };

    if (library_has_mpich_abi())
        return library_make_error(MPI_ERR_UNSUPPORTED_OPERATION, function, text);
    return library_find("ompi_mpi_comm_world") ? OPEN_MPI_UNSUPPORTED : STANDARD_UNSUPPORTED;
}

/* A program that handles errors may have another way. Its user sees the text as the job ends. */
static int refuse(const char *function, any_handle comm)
{
    int (*call_handler)(any_handle, int) = library_require("PMPI_Comm_call_errhandler");
    struct rank_page *page = process_page();
    int (*get_rank)(any_handle, int *) = library_require("PMPI_Comm_rank");
    char text[sizeof page->note];
    int rank = 0;

    snprintf(text, sizeof text,
             "the program called %s, but a job's ranks are fixed at its start; start every "
             "program at once, as in \"gridrun -n 1 manager : -n 8 worker\"",
             function);
    if (errors_are_fatal(comm))
        process_fail("%s", text);
    get_rank(comm, &rank);
    if (rank == 0)
        snprintf(page->note, sizeof page->note, "%s", text);
    const int code = make_code(function, text);
    call_handler(comm, code);
    return code;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REFUSED(name, comm, parameters, arguments)                                                 \
    ENTRY(name, parameters, arguments)                                                             \
    {                                                                                              \
        return process_layout() ? refuse("MPI_" #name, comm) : ENTRY_REAL(name) arguments;         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

REFUSED(Comm_spawn, comm,
        (const char *command, char **argv, int count, any_handle info, int root, any_handle comm,
         void *children, int *errors),
        (command, argv, count, info, root, comm, children, errors))

REFUSED(Comm_spawn_multiple, comm,
        (int count, char **commands, char ***argvs, const int *counts, const void *infos, int root,
         any_handle comm, void *children, int *errors),
        (count, commands, argvs, counts, infos, root, comm, children, errors))

REFUSED(Comm_connect, comm,
        (const char *port, any_handle info, int root, any_handle comm, void *joined),
        (port, info, root, comm, joined))

REFUSED(Comm_accept, comm,
        (const char *port, any_handle info, int root, any_handle comm, void *joined),
        (port, info, root, comm, joined))

REFUSED(Comm_join, find_default_comm(), (int fd, void *joined), (fd, joined))

REFUSED(Open_port, find_default_comm(), (any_handle info, char *port), (info, port))

REFUSED(Publish_name, find_default_comm(), (const char *service, any_handle info, const char *port),
        (service, info, port))
