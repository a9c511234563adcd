/* Reads the topology attributes of communicators made in many ways. Each one's rank 0 prints
 * "NAME: COLOURS...", a word for each rank with a digit for each level. With an argument, it opens
 * that many sessions in turn instead. */
#include <malloc.h>
#include <mpichx.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: not %s\n", __LINE__, #condition);                            \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* Only one rank asks, which would hang if that took communication. */
static void show(const char *name, MPI_Comm comm)
{
    int rank, size, found, *depths, **colors, **again;
    char line[256];

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (rank != 0)
        return;
    CHECK(MPI_Attr_get(comm, MPICHX_TOPOLOGY_DEPTHS, &depths, &found) == MPI_SUCCESS && found);
    CHECK(MPI_Attr_get(comm, MPICHX_TOPOLOGY_COLORS, &colors, &found) == MPI_SUCCESS && found);
    MPI_Comm_get_attr(comm, MPICHX_TOPOLOGY_COLORS, &again, &found);
    CHECK(found && again == colors);
    int length = sprintf(line, "%s:", name);
    for (rank = 0; rank < size; rank++) {
        for (int level = 0; level < depths[rank]; level++)
            length += sprintf(line + length, level ? "%d" : " %d", colors[rank][level]);
    }
    puts(line);
    fflush(stdout);
}

/* MPICH hands the freed handle out again, so a stale answer would show. */
static void show_and_free(const char *name, MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    show(name, *comm);
    MPI_Comm_free(comm);
}

static void show_made_communicators(int rank)
{
    MPI_Comm comm;
    MPI_Request request;

    show("world", MPI_COMM_WORLD);
    if (rank == 0)
        show("self", MPI_COMM_SELF);
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    show_and_free("copy", &comm);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    show_and_free("reversed", &comm);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPICHX_COMM_TYPE_SITE, 0, MPI_INFO_NULL, &comm);
    show_and_free("site", &comm);
}

static void show_halves(int rank)
{
    MPI_Comm half, inter, merged;
    int *depths, found;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(rank % 2), 0, &inter);
    MPI_Comm_get_attr(inter, MPICHX_TOPOLOGY_DEPTHS, &depths, &found);
    CHECK(!found);
    MPI_Intercomm_merge(inter, rank % 2, &merged);
    show_and_free("merged", &merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void check_memory_is_freed(void)
{
    enum { ROUNDS = 500 };
    size_t before = 0;

    for (int round = -ROUNDS; round < ROUNDS; round++) {
        MPI_Comm comm;
        int *depths, found;
        if (round == 0)
            before = mallinfo2().uordblks;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Comm_get_attr(comm, MPICHX_TOPOLOGY_DEPTHS, &depths, &found);
        MPI_Comm_free(&comm);
    }
    CHECK(mallinfo2().uordblks < before + ROUNDS * sizeof(int));
}

static void check_misuse_is_refused(void)
{
    int *depths, found;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Comm_set_attr(MPI_COMM_WORLD, MPICHX_TOPOLOGY_DEPTHS, nullptr) != MPI_SUCCESS);
    CHECK(MPI_Comm_get_attr(MPI_COMM_NULL, MPICHX_TOPOLOGY_DEPTHS, &depths, &found) != MPI_SUCCESS);
    CHECK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPICHX_TOPOLOGY_DEPTHS, nullptr, &found)
          != MPI_SUCCESS);
}

static void show_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    show_and_free("session", &comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    int rank, size;

    if (argc > 1) {
        for (long left = strtol(argv[1], nullptr, 10); left > 0; left--)
            show_session();
        return 0;
    }
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    show_made_communicators(rank);
    if (size > 1)
        show_halves(rank);
    check_memory_is_freed();
    check_misuse_is_refused();
    MPI_Finalize();
    return 0;
}
