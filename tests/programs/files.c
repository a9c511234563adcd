/* MPI-IO, as cases. Run it with an even number of ranks, from four up, in folders that have the
 * same parent. */
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#define OK(call) CHECK((call) == MPI_SUCCESS)
#define IGNORE MPI_STATUS_IGNORE
#define LAST (size - 1)

enum { CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR, SCRATCH = CREATE | MPI_MODE_DELETE_ON_CLOSE };

static MPI_File open_on(MPI_Comm comm, const char *name, int mode)
{
    MPI_File file;

    OK(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file));
    return file;
}

static int class_of(int code)
{
    int class;

    MPI_Error_class(code, &class);
    return class;
}

static int class_of_open(MPI_Comm comm, const char *name, int mode)
{
    MPI_File file;

    return class_of(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file));
}

static MPI_Offset size_of(MPI_File file)
{
    MPI_Offset length;

    OK(MPI_File_get_size(file, &length));
    return length;
}

static int int_at(MPI_File file, MPI_Offset offset)
{
    int value = -1;

    OK(MPI_File_read_at(file, offset, &value, 1, MPI_INT, IGNORE));
    return value;
}

static void put_int(MPI_File file, MPI_Offset offset, int value)
{
    OK(MPI_File_write_at(file, offset, &value, 1, MPI_INT, IGNORE));
}

static void sync_all(MPI_File file)
{
    OK(MPI_File_sync(file));
    MPI_Barrier(WORLD);
    OK(MPI_File_sync(file));
}

/* Of each `stride` ints, the view shows `block` from `first` on. */
static void view_blocks(MPI_File file, int first, int block, int stride)
{
    MPI_Datatype ints, type;

    MPI_Type_contiguous(block, MPI_INT, &ints);
    MPI_Type_create_resized(ints, 0, stride * sizeof(int), &type);
    MPI_Type_commit(&type);
    OK(MPI_File_set_view(file, first * sizeof(int), MPI_INT, type, "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
    MPI_Type_free(&ints);
}

static void long_blocks(void)
{
    enum { LENGTH = 9 * MIB + 13 };
    MPI_File file = open_on(WORLD, "blocks", SCRATCH);
    unsigned char *bytes = patterned(LENGTH, rank);
    const int next = (rank + 1) % size;
    MPI_Request request;
    MPI_Status status;

    OK(MPI_File_write_at(file, (MPI_Offset)rank * LENGTH, bytes, LENGTH, MPI_BYTE, &status));
    CHECK(bytes_in(&status) == LENGTH);
    sync_all(file);
    OK(MPI_File_read_at(file, (MPI_Offset)next * LENGTH, bytes, LENGTH, MPI_BYTE, &status));
    CHECK(bytes_in(&status) == LENGTH && has_pattern(bytes, LENGTH, next));
    for (int left = 0; left < MIB; left = 7 * left + 5) {
        OK(MPI_File_read_at(file, (MPI_Offset)size * LENGTH - left, bytes, left % 2 ? LENGTH : MIB,
                            MPI_BYTE, &status));
        CHECK(bytes_in(&status) == left);
        OK(MPI_File_iread_at(file, (MPI_Offset)size * LENGTH - left, bytes, MIB, MPI_BYTE,
                             &request));
        OK(MPI_Wait(&request, &status));
        CHECK(bytes_in(&status) == left);
    }
    OK(MPI_File_close(&file));
    free(bytes);
}

/* Writes of any length and place within a rank's own part, against a copy in memory. */
static void scattered(void)
{
    enum { PART = MIB };
    MPI_File file = open_on(WORLD, "scattered", SCRATCH);
    unsigned char *model = zeroed(PART), *source = patterned(PART, rank), *bytes = zeroed(PART);
    unsigned short seed[3] = {rank, 2119, 7};

    OK(MPI_File_set_size(file, (MPI_Offset)size * PART));
    OK(MPI_File_set_view(file, (MPI_Offset)rank * PART, MPI_BYTE, MPI_BYTE, "native",
                         MPI_INFO_NULL));
    for (int i = 0; i < 1000; i++) {
        const long length = 1 + nrand48(seed) % (1L << nrand48(seed) % 19);
        const long stride = length + nrand48(seed) % 3 * 8;
        long at = nrand48(seed) % (PART - length),
             count = length < KIB ? 1 + nrand48(seed) % 40 : 1;

        for (; count > 0 && at + length <= PART; count--, at += stride) {
            if (i % 10 == 9) {
                OK(MPI_File_read_at(file, at, bytes, length, MPI_BYTE, IGNORE));
                CHECK(memcmp(bytes, model + at, length) == 0);
            } else {
                OK(MPI_File_write_at(file, at, source + i + count, length, MPI_BYTE, IGNORE));
                memcpy(model + at, source + i + count, length);
            }
        }
    }
    OK(MPI_File_read_at(file, 0, bytes, PART, MPI_BYTE, IGNORE));
    CHECK(memcmp(bytes, model, PART) == 0);
    OK(MPI_File_close(&file));
    free(model), free(source), free(bytes);
}

enum { INTS = 60000 };

static void access_view(MPI_File file, int *ints, int way, int writes)
{
    MPI_Request request = MPI_REQUEST_NULL;

    if (way == 0)
        OK(writes ? MPI_File_write_all(file, ints, INTS, MPI_INT, IGNORE)
                  : MPI_File_read_all(file, ints, INTS, MPI_INT, IGNORE));
    if (way == 1)
        OK(writes ? MPI_File_write(file, ints, INTS, MPI_INT, IGNORE)
                  : MPI_File_read(file, ints, INTS, MPI_INT, IGNORE));
    if (way == 2)
        OK(writes ? MPI_File_iwrite_all(file, ints, INTS, MPI_INT, &request)
                  : MPI_File_iread_all(file, ints, INTS, MPI_INT, &request));
    if (way == 3)
        OK(writes ? MPI_File_iwrite(file, ints, INTS, MPI_INT, &request)
                  : MPI_File_iread(file, ints, INTS, MPI_INT, &request));
    if (way == 4) {
        OK(writes ? MPI_File_write_at_all_begin(file, 0, ints, INTS, MPI_INT)
                  : MPI_File_read_at_all_begin(file, 0, ints, INTS, MPI_INT));
        OK(writes ? MPI_File_write_at_all_end(file, ints, IGNORE)
                  : MPI_File_read_at_all_end(file, ints, IGNORE));
    }
    OK(MPI_Wait(&request, IGNORE));
}

/* Each way of access writes by one interleaving, and reads by another. */
static void views(void)
{
    static const int blocks[] = {1, 3, 2000, INTS};
    MPI_File file = open_on(WORLD, "views", SCRATCH);
    int *ints = zeroed(INTS * sizeof *ints);

    for (int turn = 0; turn < 5 * COUNT_OF(blocks); turn++) {
        int block = blocks[turn % COUNT_OF(blocks)], way = turn / COUNT_OF(blocks);

        for (int i = 0; i < INTS; i++)
            ints[i] = (i / block * size + rank) * block + i % block + turn;
        view_blocks(file, rank * block, block, size * block);
        access_view(file, ints, way, 1);
        sync_all(file);
        block = blocks[(turn + 1) % COUNT_OF(blocks)];
        view_blocks(file, (LAST - rank) * block, block, size * block);
        access_view(file, ints, way, 0);
        for (int i = 0; i < INTS; i++)
            CHECK(ints[i] == (i / block * size + LAST - rank) * block + i % block + turn);
    }
    OK(MPI_File_close(&file));
    free(ints);
}

/* A rank writes behind enough data that a message would overtake it, and tells its neighbour, which
 * tells the reader. The reader has the old value cached. */
static void a_message_orders_writes(void)
{
    MPI_File file = open_on(WORLD, "ordered", SCRATCH);
    char *ballast = zeroed(2 * MIB);
    MPI_Request request;

    for (int turn = 0; turn < 4 * size; turn++) {
        const int writer = turn % size, helper = writer ^ 1, reader = (writer + 2) % size;

        int_at(file, 0);
        MPI_Barrier(WORLD);
        int_at(file, 0);
        if (rank == writer) {
            OK(MPI_File_write_at(file, MIB, ballast, 2 * MIB, MPI_BYTE, IGNORE));
            put_int(file, 0, turn);
            if (turn / size % 2)
                MPI_Send(nullptr, 0, MPI_BYTE, helper, 0, WORLD);
            else
                MPI_Isend(nullptr, 0, MPI_BYTE, helper, 0, WORLD, &request);
            await_flag("../read");
            if (turn / size % 2 == 0)
                MPI_Wait(&request, IGNORE);
        } else if (rank == helper) {
            MPI_Recv(nullptr, 0, MPI_BYTE, writer, 0, WORLD, IGNORE);
            MPI_Send(nullptr, 0, MPI_BYTE, reader, 0, WORLD);
        } else if (rank == reader) {
            MPI_Recv(nullptr, 0, MPI_BYTE, helper, 0, WORLD, IGNORE);
            CHECK(int_at(file, 0) == turn);
            raise_flag("../read");
        }
    }
    OK(MPI_File_close(&file));
    free(ballast);
}

static void collective_calls_keep_their_order(void)
{
    MPI_File file = open_on(WORLD, "ordered", SCRATCH);

    for (int turn = 0, value; turn < 4 * size; turn++) {
        const int first = rank == turn % size, second = rank == (turn + 1) % size;

        usleep(first ? 5000 : 0);
        OK(MPI_File_write_at_all(file, 0, &(int){-1}, first, MPI_INT, IGNORE));
        OK(MPI_File_write_at_all(file, 0, &turn, second, MPI_INT, IGNORE));
        OK(MPI_File_read_at_all(file, 0, &value, 1, MPI_INT, IGNORE));
        CHECK(value == turn);
        OK(MPI_File_write_at_all(file, 0, &(int){-1}, second, MPI_INT, IGNORE));
        if (first)
            put_int(file, 0, turn);
        sync_all(file);
        CHECK(int_at(file, 0) == turn);
    }
    OK(MPI_File_close(&file));
}

static void shared_pointer(void)
{
    enum { EACH = 25 };
    MPI_File file = open_on(WORLD, "log", CREATE);
    int *next = zeroed(size * sizeof *next), value;
    MPI_Offset position;

    for (int i = 0; i < EACH; i++)
        OK(MPI_File_write_shared(file, &(int){rank * EACH + i}, 1, MPI_INT, IGNORE));
    sync_all(file);
    OK(MPI_File_get_position_shared(file, &position));
    CHECK(position == size * EACH * (int)sizeof(int) && size_of(file) == position);
    for (int i = 0; i < size * EACH; i++) {
        value = int_at(file, i * sizeof(int));
        CHECK(value >= 0 && value < size * EACH && value % EACH == next[value / EACH]++);
    }
    OK(MPI_File_close(&file));

    file = open_on(WORLD, "log", MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORE));
    sync_all(file);
    CHECK(int_at(file, position + (LAST - rank) * sizeof(int)) == LAST - rank);
    OK(MPI_File_seek_shared(file, -size * (MPI_Offset)sizeof(int), MPI_SEEK_END));
    OK(MPI_File_read_ordered(file, &value, 1, MPI_INT, IGNORE));
    CHECK(value == rank);
    /* No rank's next call may pass another's share of this one. */
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    for (int turn = 0; turn < 3; turn++)
        OK(MPI_File_write_ordered(file, &(int){turn * size + rank}, 1, MPI_INT, IGNORE));
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    for (int i = 0; i < 3 * size; i++)
        CHECK(int_at(file, i * sizeof(int)) == i);
    OK(MPI_File_close(&file));
    free(next);
}

/* Each write is several parcels long, so without the lock they would mix. */
static void atomic_mode(void)
{
    enum { COUNT = 200000 };
    MPI_File file = open_on(WORLD, "atomic", SCRATCH);
    int *ints = zeroed(COUNT * sizeof *ints);

    OK(MPI_File_set_atomicity(file, 1));
    for (int turn = 0; turn < 12; turn++) {
        if (turn == 6)
            view_blocks(file, 0, 100, 150);
        for (int i = 0; i < COUNT; i++)
            ints[i] = turn * size + rank;
        OK(turn % 2 ? MPI_File_write_at_all(file, 0, ints, COUNT, MPI_INT, IGNORE)
                    : MPI_File_write_at(file, 0, ints, COUNT, MPI_INT, IGNORE));
        OK(MPI_File_read_at(file, 0, ints, COUNT, MPI_INT, IGNORE));
        for (int i = 0; i < COUNT; i++)
            CHECK(ints[i] == ints[0]);
    }
    OK(MPI_File_close(&file));
    free(ints);
}

static void sizes(void)
{
    const MPI_Offset far = 5LL << 30;
    MPI_File file = open_on(WORLD, "sizes", SCRATCH);

    CHECK(size_of(file) == 0);
    OK(MPI_File_preallocate(file, 1000));
    CHECK(size_of(file) == 1000);
    MPI_Barrier(WORLD);
    if (rank == LAST) {
        put_int(file, far, 7);
        CHECK(size_of(file) == far + (int)sizeof(int) && int_at(file, far) == 7);
        put_int(file, 500, 7);
    }
    OK(MPI_File_set_size(file, 100));
    sync_all(file);
    CHECK(size_of(file) == 100);
    OK(MPI_File_close(&file));
}

static void deleting(void)
{
    MPI_File file = open_on(WORLD, "doomed", CREATE | MPI_MODE_EXCL);

    OK(MPI_File_close(&file));
    /* MPICH 5 loses the class on its way to the other ranks, under mpiexec too. */
    const int class = class_of_open(WORLD, "doomed", CREATE | MPI_MODE_EXCL);
    CHECK(rank == 0 ? class == MPI_ERR_FILE_EXISTS : class != MPI_SUCCESS);
    if (rank == LAST) {
        OK(MPI_File_delete("./doomed", MPI_INFO_NULL));
        CHECK(class_of(MPI_File_delete("doomed", MPI_INFO_NULL)) == MPI_ERR_NO_SUCH_FILE);
    }
    MPI_Barrier(WORLD);
    CHECK(access("doomed", F_OK) < 0);
    CHECK(class_of_open(WORLD, "doomed", MPI_MODE_RDONLY) == MPI_ERR_NO_SUCH_FILE);
    file = open_on(WORLD, "doomed", SCRATCH);
    OK(MPI_File_close(&file));
    CHECK(access("doomed", F_OK) < 0);
}

static void a_name_keeps_its_home(void)
{
    MPI_Comm reversed;
    struct stat status;

    CHECK(rank != 0 || mkdir("folder", 0777) == 0);
    MPI_File file = open_on(WORLD, "folder/kept", CREATE);
    put_int(file, rank * sizeof(int), rank);
    OK(MPI_File_close(&file));
    CHECK(lstat("folder/kept", &status) == 0);
    /* A stand-in must not pass for an empty file. */
    int fd = open("folder/kept", O_RDONLY);
    CHECK(fd < 0 || (status.st_size == size * (int)sizeof(int) && close(fd) == 0));

    file = open_on(MPI_COMM_SELF, "folder/kept", MPI_MODE_RDONLY);
    CHECK(int_at(file, (LAST - rank) * sizeof(int)) == LAST - rank);
    OK(MPI_File_close(&file));
    MPI_Barrier(WORLD);
    /* The home joins evenly spaced records, which must not undo those of its own site. */
    file = open_on(MPI_COMM_SELF, "folder/kept", MPI_MODE_RDWR);
    for (int i = rank; i < 200000; i += size)
        put_int(file, i * sizeof(int), i);
    sync_all(file);
    for (int i = 0; rank == LAST && i < 200000; i++)
        CHECK(int_at(file, i * sizeof(int)) == i);
    OK(MPI_File_close(&file));
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    file = open_on(reversed, "folder/../folder/kept", SCRATCH);
    CHECK(int_at(file, rank * sizeof(int)) == rank);
    OK(MPI_File_close(&file));
    CHECK(rank != 0 || rmdir("folder") == 0);
    MPI_Comm_free(&reversed);
}

static void a_moved_link_leads_to_another_file(void)
{
    static const char *const runs[] = {"run1", "run2"}, *const names[] = {"run1/out", "run2/out"};

    for (int run = 0; run < COUNT_OF(runs); run++) {
        CHECK(rank != 0 || (mkdir(runs[run], 0777) == 0 && symlink(runs[run], "current") == 0));
        MPI_File file = open_on(WORLD, "current/out", CREATE);
        put_int(file, 0, run);
        OK(MPI_File_close(&file));
        MPI_Barrier(WORLD);
        CHECK(rank != 0 || unlink("current") == 0);
    }
    for (int run = 0; rank == 0 && run < COUNT_OF(runs); run++) {
        MPI_File file = open_on(MPI_COMM_SELF, names[run], MPI_MODE_RDONLY);
        CHECK(int_at(file, 0) == run);
        OK(MPI_File_close(&file));
        OK(MPI_File_delete(names[run], MPI_INFO_NULL));
        CHECK(rmdir(runs[run]) == 0);
    }
}

/* Rank 0 stays out of MPI, and a strided message for it arrives among the requests. */
static void the_home_may_compute(void)
{
    enum { LENGTH = 30 * MIB, COUNT = 100000 };
    MPI_File file = open_on(WORLD, "busy", SCRATCH);
    int *ints = zeroed(2 * COUNT * sizeof *ints);
    MPI_Request request;
    MPI_Datatype type;

    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0) {
        MPI_Irecv(ints, 1, type, LAST, 0, WORLD, &request);
        raise_flag("../computing");
        await_flag("../done");
        MPI_Wait(&request, IGNORE);
        for (int i = 0; i < 2 * COUNT; i++)
            CHECK(ints[i] == (i % 2 ? 0 : i / 2));
    } else if (rank == LAST) {
        unsigned char *bytes = patterned(LENGTH, 1);

        for (int i = 0; i < COUNT; i++)
            ints[i] = i;
        await_flag("../computing");
        MPI_Isend(ints, COUNT, MPI_INT, 0, 0, WORLD, &request);
        OK(MPI_File_write_at(file, 0, bytes, LENGTH, MPI_BYTE, IGNORE));
        OK(MPI_File_read_at(file, 0, memset(bytes, 0, LENGTH), LENGTH, MPI_BYTE, IGNORE));
        CHECK(has_pattern(bytes, LENGTH, 1));
        raise_flag("../done");
        MPI_Wait(&request, IGNORE);
        free(bytes);
    }
    MPI_Type_free(&type);
    OK(MPI_File_close(&file));
    free(ints);
}

/* The home is stopped meanwhile, so it must be on this machine. */
static void small_writes_do_not_wait(void)
{
    enum { COUNT = 10000 };
    MPI_File file = open_on(WORLD, "small", SCRATCH);
    int home = getpid();
    MPI_Request request;

    MPI_Bcast(&home, 1, MPI_INT, 0, WORLD);
    if (rank == LAST) {
        CHECK(kill(home, SIGSTOP) == 0);
        for (int i = 0; i < COUNT; i += 2) {
            put_int(file, i * 8, i);
            OK(MPI_File_iwrite_at(file, i * 8 + 8, &(int){i + 1}, 1, MPI_INT, &request));
            OK(MPI_Wait(&request, IGNORE));
        }
        CHECK(kill(home, SIGCONT) == 0);
    }
    sync_all(file);
    for (int i = 0; i < COUNT; i++)
        CHECK(int_at(file, i * 8) == i);
    OK(MPI_File_close(&file));
}

static void *count_in_file(void *file)
{
    for (int i = 0; i < 100; i++) {
        put_int(*(MPI_File *)file, rank * sizeof(int), i);
        CHECK(int_at(*(MPI_File *)file, rank * sizeof(int)) == i);
    }
    return nullptr;
}

static void threads(void)
{
    MPI_File files[] = {open_on(WORLD, "first", SCRATCH), open_on(WORLD, "second", SCRATCH)};
    pthread_t thread[COUNT_OF(files)];

    for (int i = 0; i < COUNT_OF(files); i++)
        CHECK(pthread_create(&thread[i], nullptr, count_in_file, &files[i]) == 0);
    for (int i = 0; i < 50; i++)
        MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT_OF(files); i++)
        pthread_join(thread[i], nullptr);
    for (int i = 0; i < COUNT_OF(files); i++)
        OK(MPI_File_close(&files[i]));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(long_blocks),
        CASE(scattered),
        CASE(views),
        CASE(a_message_orders_writes),
        CASE(collective_calls_keep_their_order),
        CASE(shared_pointer),
        CASE(atomic_mode),
        CASE(sizes),
        CASE(deleting),
        CASE(a_name_keeps_its_home),
        CASE(a_moved_link_leads_to_another_file),
        CASE(the_home_may_compute),
        CASE(small_writes_do_not_wait),
        CASE(threads),
    };
    const int threaded = argc == 2 && strcmp(argv[1], "threads") == 0;

    return run_cases(argc, argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases,
                     COUNT_OF(cases) - !threaded);
}
