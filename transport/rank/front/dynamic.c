/* The calls that would add processes to a job. They fail at once, where MPICH would wait. */
#include "transport/rank/front/entry.h"

static void refuse(const char *function)
{
    if (process_layout())
        process_fail("the program called %s, but a job's ranks are fixed at its start; start every "
                     "program at once, as in \"gridrun -n 1 manager : -n 8 worker\"",
                     function);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REFUSED(name, parameters, arguments)                                                       \
    ENTRY(name, parameters, arguments)                                                             \
    {                                                                                              \
        refuse("MPI_" #name);                                                                      \
        return ENTRY_REAL(name) arguments;                                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

REFUSED(Comm_spawn,
        (const char *command, char **argv, int count, any_handle info, int root, any_handle comm,
         void *children, int *errors),
        (command, argv, count, info, root, comm, children, errors))

REFUSED(Comm_spawn_multiple,
        (int count, char **commands, char ***argvs, const int *counts, const void *infos, int root,
         any_handle comm, void *children, int *errors),
        (count, commands, argvs, counts, infos, root, comm, children, errors))

REFUSED(Comm_connect, (const char *port, any_handle info, int root, any_handle comm, void *joined),
        (port, info, root, comm, joined))

REFUSED(Comm_accept, (const char *port, any_handle info, int root, any_handle comm, void *joined),
        (port, info, root, comm, joined))

REFUSED(Comm_join, (int fd, void *joined), (fd, joined))

REFUSED(Open_port, (any_handle info, char *port), (info, port))

REFUSED(Publish_name, (const char *service, any_handle info, const char *port),
        (service, info, port))
