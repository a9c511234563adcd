/* A file's home, with pipes in place of parcels' boxes. The test plays the other ranks. */
#include "transport/rank/files/file_server.h"
#include "common/test/unit.h"
#include "transport/rank/core/parcel.h"
#include "transport/rank/files/file_runs.h"
#include "transport/rank/rank_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RANKS = 4, WRITABLE = 1, READ_ONLY, WITHDRAWN, NEVER_EXPORTED };

static int boxes[PARCEL_BOXES][2];
static char path[] = "/tmp/gridrun-file-server.XXXXXX";

const struct rank_layout *process_layout(void)
{
    static const struct rank_layout layout = {.size = RANKS};
    return &layout;
}
struct rank_page *process_page(void)
{
    static struct rank_page page;
    return &page;
}
void process_fail(const char *format, ...)
{
    puts(format);
    abort();
}
struct parcel *parcel_create(enum parcel_box box, uint32_t peer, size_t length)
{
    struct parcel *parcel = calloc(1, sizeof *parcel + length);

    if (!parcel)
        abort();
    *parcel = (struct parcel){.peer = peer, .box = box, .length = length};
    return parcel;
}
void parcel_send(struct parcel *parcel)
{
    if (write(boxes[parcel->box][1], &parcel, sizeof parcel) != sizeof parcel)
        abort();
}
struct parcel *parcel_take(enum parcel_box box)
{
    struct parcel *parcel;

    if (read(boxes[box][0], &parcel, sizeof parcel) != sizeof parcel)
        abort();
    return parcel;
}
void parcel_open_box(enum parcel_box)
{
}
void parcel_wait(enum parcel_box, bool)
{
}
bool parcel_some_unsent(void)
{
    return false;
}

static void ask(uint32_t rank, file_id export, enum file_verb verb, int64_t number)
{
    struct file_message message = {{export, export, 0}, number, .verb = verb};
    struct parcel *request = parcel_create(PARCEL_REQUESTS, rank, sizeof message);

    memcpy(request->bytes, &message, sizeof message);
    parcel_send(request);
}

static void expect(uint32_t rank, enum file_verb verb, int error)
{
    struct parcel *reply = parcel_take(PARCEL_REPLIES);
    struct file_message message;

    memcpy(&message, reply->bytes, sizeof message);
    assert_int_equal(reply->peer, rank);
    free(reply);
    assert_int_equal(message.verb, verb);
    assert_int_equal(message.error, error);
}

static void try(file_id export, enum file_verb verb, int64_t number, int error)
{
    ask(1, export, verb, number);
    expect(1, verb, error);
}

TEST(only_what_is_exported_can_be_reached)
{
    for (file_id export = WITHDRAWN; export <= NEVER_EXPORTED; export++)
        for (enum file_verb verb = 0; verb < FILE_VERBS; verb++)
            try(export, verb, O_RDONLY, verb == FILE_OPEN || verb == FILE_DELETE ? EACCES : EBADF);
}

TEST(what_was_exported_for_reading_cannot_be_changed)
{
    try(READ_ONLY, FILE_OPEN, O_RDWR, EACCES);
    try(READ_ONLY, FILE_OPEN, O_RDONLY | O_CREAT, EACCES);
    try(READ_ONLY, FILE_DELETE, 0, EACCES);
    try(READ_ONLY, FILE_OPEN, O_RDONLY | O_TRUNC, 0);
    try(READ_ONLY, FILE_SET_SIZE, 0, EINVAL);
    try(READ_ONLY, FILE_CLOSE, 0, 0);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_size, 1);
}

TEST(ranks_get_the_lock_in_turn_and_their_requests_wait_with_them)
{
    try(WRITABLE, FILE_OPEN, O_RDWR, 0);
    try(WRITABLE, FILE_LOCK, 0, 0);
    for (uint32_t rank = 2; rank < RANKS; rank++) {
        ask(rank, WRITABLE, FILE_LOCK, 0);
        ask(rank, WRITABLE, FILE_GET_SIZE, 0);
    }
    try(WRITABLE, FILE_GET_SIZE, 0, 0);
    for (uint32_t rank = 1; rank < RANKS; rank++) {
        ask(rank, WRITABLE, FILE_UNLOCK, 0);
        expect(rank, FILE_UNLOCK, 0);
        if (rank + 1 < RANKS) {
            expect(rank + 1, FILE_LOCK, 0);
            expect(rank + 1, FILE_GET_SIZE, 0);
        }
    }
    try(WRITABLE, FILE_CLOSE, 0, 0);
}

TEST(a_strided_view_takes_little_more_than_its_data)
{
    static char bytes[FILE_DATA_MAX];
    struct file_runs runs = {.bytes = bytes};
    size_t data = 0;

    for (size_t step; (step = file_runs_add(&runs, "12345678", 8, (int64_t)data * 4)) > 0;)
        data += step;
    assert_in_range(data, FILE_DATA_MAX - 3 * sizeof(struct file_run), FILE_DATA_MAX);
}

TEST(malformed_runs_write_nothing)
{
    static const struct file_run runs[] = {
        {-1, 4, 4, 1},        {0, 0, 4, 2},         {0, 2, 4, 2},
        {0, 4, 0, 1},         {0, 9, 9, 1},         {0, 1 << 16, 1 << 16, 1 << 16},
        {INT64_MAX, 4, 4, 1}, {0, INT64_MAX, 4, 2},
    };
    int fd = memfd_create("runs", 0);

    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        char bytes[sizeof *runs + 8] = {};

        memcpy(bytes, &runs[i], sizeof *runs);
        assert_int_equal(file_write_runs(fd, bytes, sizeof bytes), -1);
        assert_int_equal(errno, EINVAL);
    }
    assert_int_equal(lseek(fd, 0, SEEK_END), 0);
    close(fd);
}

static int start(void **)
{
    int fd = mkstemp(path);

    if (write(fd, "x", 1) != 1 || close(fd) < 0 || pipe(boxes[0]) < 0 || pipe(boxes[1]) < 0)
        return -1;
    file_server_export(WRITABLE, path, true);
    file_server_export(READ_ONLY, path, false);
    file_server_export(WITHDRAWN, path, true);
    file_server_withdraw(WITHDRAWN);
    return 0;
}

static int stop(void **)
{
    file_server_stop();
    return unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_exported_can_be_reached),
        cmocka_unit_test(what_was_exported_for_reading_cannot_be_changed),
        cmocka_unit_test(ranks_get_the_lock_in_turn_and_their_requests_wait_with_them),
        cmocka_unit_test(a_strided_view_takes_little_more_than_its_data),
        cmocka_unit_test(malformed_runs_write_nothing),
    };

    return cmocka_run_group_tests(tests, start, stop);
}
