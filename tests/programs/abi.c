/* What differs between MPICH's ABI and Open MPI's: constants, handles, statuses and callbacks.
 * Needs two ranks or more. */
#include "cases.h"

#define SELF MPI_COMM_SELF

static void special_ranks(void)
{
    int ranks[] = {MPI_PROC_NULL, 0}, translated[2], below, above, value = 0;
    MPI_Status status = {.MPI_ERROR = 77};
    MPI_Message message;
    MPI_Group group;
    MPI_Comm line;

    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    CHECK(status.MPI_ERROR == 77 && bytes_in(&status) == 0);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NULL);
    MPI_Comm_group(WORLD, &group);
    MPI_Group_translate_ranks(group, 2, ranks, group, translated);
    CHECK(translated[0] == MPI_PROC_NULL && translated[1] == 0);
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Cart_shift(line, 0, 1, &below, &above);
    CHECK(below == (rank == 0 ? MPI_PROC_NULL : rank - 1));
    MPI_Topo_test(line, &value);
    CHECK(value == MPI_CART);
    MPI_Comm_free(&line);
}

static void many_requests(void)
{
    enum { COUNT = 40 };
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    int in[COUNT], indices[COUNT], count, seen = 0;

    for (int i = 0; i < COUNT; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, i, WORLD, &requests[i]);
    for (int i = 0; i < COUNT; i++)
        MPI_Send(&i, 1, MPI_INT, (rank + 1) % size, i, WORLD);
    while (MPI_Waitsome(COUNT, requests, &count, indices, statuses), count != MPI_UNDEFINED)
        for (int i = 0; i < count; i++, seen++)
            CHECK(statuses[i].MPI_TAG == in[indices[i]] && requests[indices[i]] == MPI_REQUEST_NULL
                  && statuses[i].MPI_SOURCE == (rank + size - 1) % size);
    CHECK(seen == COUNT);
}

static void long_count(void)
{
    MPI_Status status;
    MPI_Count count;
    int cancelled;

    MPI_Status_set_elements_x(&status, MPI_BYTE, 5000000001);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Get_elements_x(&status, MPI_BYTE, &count);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(count == 5000000001 && cancelled);
}

static void fortran_handles(void)
{
    MPI_Comm copy;

    MPI_Comm_dup(WORLD, &copy);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy && MPI_Comm_f2c(MPI_Comm_c2f(WORLD)) == WORLD);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE_INT)) == MPI_DOUBLE_INT);
    CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
    MPI_Comm_free(&copy);
}

static void type_contents(void)
{
    int integers[12], counts[3], combiner;
    MPI_Datatype type, inner[1];
    MPI_Aint none[1];

    MPI_Type_create_darray(
        2, 0, 2, (int[]){8, 8}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE},
        (int[]){2, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 1}, MPI_ORDER_FORTRAN, MPI_SHORT, &type);
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK(combiner == MPI_COMBINER_DARRAY && counts[0] == 12);
    MPI_Type_get_contents(type, 12, 0, 1, integers, none, inner);
    CHECK(integers[5] == MPI_DISTRIBUTE_CYCLIC && integers[6] == MPI_DISTRIBUTE_NONE);
    CHECK(integers[7] == 2 && integers[8] == MPI_DISTRIBUTE_DFLT_DARG);
    CHECK(integers[11] == MPI_ORDER_FORTRAN && inner[0] == MPI_SHORT);
    MPI_Type_free(&type);
}

static void add_longs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_LONG);
    for (int i = 0; i < *count; i++)
        ((long *)inout)[i] += ((long *)in)[i];
}

static void operations(void)
{
    long sum = 1;
    MPI_Op op;

    for (int i = 0; i < 2000; i++) {
        MPI_Op_create(add_longs, 1, &op);
        MPI_Op_free(&op);
    }
    MPI_Op_create(add_longs, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, op, WORLD);
    CHECK(sum == size);
    MPI_Op_free(&op);
}

static MPI_Comm failed_comm;
static int failed_code;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    failed_comm = *comm;
    failed_code = *code;
}

static int class_of(int code)
{
    int class;

    MPI_Error_class(code, &class);
    return class;
}

static void errors(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int pair[2] = {}, class, code, length;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK(class_of(MPI_Bcast(pair, 1, MPI_INT, size, comm)) == MPI_ERR_ROOT);
    CHECK(failed_comm == comm && class_of(failed_code) == MPI_ERR_ROOT);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "our own");
    MPI_Comm_call_errhandler(comm, code);
    MPI_Error_string(failed_code, text, &length);
    CHECK(class_of(failed_code) == class && strcmp(text, "our own") == 0);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
#ifdef OPEN_MPI
    CHECK(class_of(MPI_Comm_set_errhandler(WORLD, MPI_ERRHANDLER_NULL)) == MPI_ERR_ARG);
#endif
    MPI_Irecv(pair, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, (rank + 1) % size, 0, WORLD);
    CHECK(class_of(MPI_Waitall(1, &request, &status)) == MPI_ERR_IN_STATUS);
    CHECK(class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_free(&comm);
}

static void texts_fit(void)
{
    struct {
        char name[MPI_MAX_OBJECT_NAME], version[MPI_MAX_LIBRARY_VERSION_STRING], fence;
    } room = {.fence = '!'};
    char name[120] = {};
    int length;

    MPI_Get_library_version(room.version, &length);
    CHECK(room.fence == '!' && length == (int)strlen(room.version));
    MPI_Comm_set_name(SELF, memset(name, 'n', sizeof name - 1));
    MPI_Comm_get_name(SELF, room.name, &length);
    CHECK(length < MPI_MAX_OBJECT_NAME && length == (int)strlen(room.name) && length >= 63);
    CHECK(room.version[0] != 'n' && strstr(room.version, "\nCarried by MPICH "));
}

static int copy_next(MPI_Comm comm, int key, void *state, void *value, void *copied, int *keeps)
{
    (void)key, (void)state;
    CHECK(comm == WORLD);
    *(char **)copied = (char *)value + 1;
    *keeps = 1;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value;
    *(MPI_Comm *)state = comm;
    return MPI_SUCCESS;
}

static void attributes(void)
{
    static char letters[] = "ab";
    int key, found, *number;
    MPI_Comm copy, deleted;
    char *value;

    MPI_Comm_create_keyval(copy_next, note_deletion, &key, &deleted);
    MPI_Comm_set_attr(WORLD, key, letters);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &value, &found);
    CHECK(found && *value == 'b');
    MPI_Comm_free(&copy);
    MPI_Comm_delete_attr(WORLD, key);
    MPI_Comm_free_keyval(&key);
    CHECK(deleted == WORLD && key == MPI_KEYVAL_INVALID);
    MPI_Comm_get_attr(WORLD, MPI_IO, &number, &found);
    CHECK(found && *number == MPI_ANY_SOURCE);
}

static void window_constants(void)
{
    int *memory, *model, found, one = 1;
    MPI_Win window;

    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_get_attr(window, MPI_WIN_MODEL, &model, &found);
    CHECK(found && *model == MPI_WIN_UNIFIED);
    *memory = 0;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT, window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window);
    MPI_Get(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    CHECK(one == size);
    MPI_Win_free(&window);
}

static void unweighted_graph(void)
{
    int from = (rank + size - 1) % size, to = (rank + 1) % size, in = -1, counts[2], weighted;
    int *volatile no_weights = MPI_UNWEIGHTED;
    MPI_Datatype types[] = {MPI_INT};
    MPI_Aint start[] = {0};
    int one[] = {1};
    MPI_Request request;
    MPI_Comm ring;

    MPI_Dist_graph_create_adjacent(WORLD, 1, &from, no_weights, 1, &to, no_weights, MPI_INFO_NULL,
                                   0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &counts[0], &counts[1], &weighted);
    CHECK(!weighted);
    MPI_Ineighbor_alltoallw(&rank, one, start, types, &in, one, start, types, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in == from);
    MPI_Comm_free(&ring);
}

static int describe(void *state, MPI_Status *status)
{
    status->MPI_SOURCE = MPI_PROC_NULL;
    status->MPI_TAG = *(int *)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int forget(void *state)
{
    *(int *)state = 0;
    return MPI_SUCCESS;
}

static int ignore_cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

static void generalized_request(void)
{
    MPI_Request request;
    MPI_Status status;
    int tag = 5;

    MPI_Grequest_start(describe, forget, ignore_cancel, &tag, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 5 && tag == 0);
    CHECK(bytes_in(&status) == 3 * sizeof(int));
}

static void files(void)
{
    MPI_Offset length;
    MPI_File file;

    CHECK(MPI_File_open(WORLD, "numbers",
                        MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                        &file)
          == MPI_SUCCESS);
    MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &length);
    CHECK(length == size * (MPI_Offset)sizeof rank);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    CHECK(class_of(MPI_File_open(SELF, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file))
          == MPI_ERR_NO_SUCH_FILE);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(special_ranks),
        CASE(many_requests),
        CASE(long_count),
        CASE(fortran_handles),
        CASE(type_contents),
        CASE(operations),
        CASE(errors),
        CASE(texts_fit),
        CASE(attributes),
        CASE(window_constants),
        CASE(unweighted_graph),
        CASE(generalized_request),
        CASE(files),
    };

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
