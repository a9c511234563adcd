#include "transport/rank/files/remote_file.h"

#include "transport/rank/core/parcel.h"
#include "transport/rank/files/file_runs.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    /* The job's ranks share WINDOW_TOTAL, which so bounds what waits in a home's memory. One
     * request may always be under way. */
    WINDOW_TOTAL = 256 << 20,
    WINDOW_MAX = 24 << 20,
    REQUEST_COST = 256,
    LAST_WRITES_SECONDS = 3,
    /* Reading ahead doubles from the least to the most, while reads go forward. */
    AHEAD_MIN = 32 << 10,
    AHEAD_MAX = 8 << 20,
};

struct remote_file {
    struct file_address address; /* zeros once it is closed */
    int refusal;                 /* the errno of a write */
    bool locked, atomic;
};

atomic_bool remote_has_writes, remote_has_cache;

/* Covers all below, and is held while waiting for a home. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct remote_file *files;
static int file_count;
static size_t under_way;  /* the cost of the requests that have no reply yet */
static time_t give_up_at; /* 0 unless the rank is about to end */

/* The writes that have yet to be sent, which are all to one file. */
static struct {
    struct parcel *parcel;
    struct file_runs runs;
    int fd;
} batch;

/* The outcome of the call that is waiting. A read shortens `length` at the end of the file. */
static struct {
    int error;
    int64_t number;
    char *data;
    size_t length;
} answer;

static struct {
    int fd;
    int64_t offset;
    size_t length, asked;
    char *bytes;
} cache;

static struct remote_file *file_of(int fd)
{
    return &files[fd - REMOTE_FD_MIN];
}

[[noreturn]] static void fail_malformed(const struct parcel *reply)
{
    process_fail("rank %u answered for a file in a way that this rank does not understand; install "
                 "the same version of gridrun at every site",
                 reply->peer);
}

static void take_data(const struct file_message *message, const struct parcel *reply)
{
    const uint64_t at = (uint64_t)message->number - (uint64_t)answer.number;
    const size_t length = reply->length - sizeof *message;

    if (at >= answer.length)
        return;
    if (length > answer.length - at)
        fail_malformed(reply);
    memcpy(answer.data + at, reply->bytes + sizeof *message, length);
    if (length < message->length)
        answer.length = at + length;
}

static void take_reply(const struct parcel *reply)
{
    struct file_message message;

    if (reply->length < sizeof message)
        fail_malformed(reply);
    memcpy(&message, reply->bytes, sizeof message);
    if (under_way < REQUEST_COST + (size_t)message.length || message.handle < REMOTE_FD_MIN
        || (message.verb == FILE_WRITE && message.handle - REMOTE_FD_MIN >= file_count))
        fail_malformed(reply);
    under_way -= REQUEST_COST + message.length;
    if (message.verb == FILE_WRITE && !file_of(message.handle)->refusal)
        file_of(message.handle)->refusal = message.error;
    if (message.verb != FILE_WRITE && !answer.error)
        answer.error = message.error;
    if (message.verb == FILE_READ)
        take_data(&message, reply);
    if (message.verb == FILE_GET_SIZE)
        answer.number = message.number;
}

/* Take the replies that have come, and wait until at most `cost` is under way. What the socket has
 * not taken would stay here while the program computes, so that is waited for too. */
static void await(size_t cost)
{
    while (!give_up_at || time(nullptr) <= give_up_at) {
        struct parcel *reply = parcel_take(PARCEL_REPLIES);

        if (reply)
            take_reply(reply);
        else if (under_way == 0 || (under_way <= cost && !parcel_some_unsent()))
            return;
        else
            parcel_wait(PARCEL_REPLIES, true);
        free(reply);
    }
}

static struct parcel *create_request(const struct file_address *address, size_t room)
{
    return parcel_create(PARCEL_REQUESTS, file_id_rank(address->export),
                         sizeof(struct file_message) + room);
}

static void send_request(struct parcel *parcel, struct file_message message)
{
    memcpy(parcel->bytes, &message, sizeof message);
    under_way += REQUEST_COST + message.length;
    parcel_send(parcel);
    await(MIN(WINDOW_TOTAL / process_layout()->size, WINDOW_MAX));
}

static void send_batch(void)
{
    if (!batch.parcel)
        return;
    batch.parcel->length = sizeof(struct file_message) + batch.runs.length;
    /* It may wait in this rank's own memory, where the window counts only its length. */
    send_request(heap_resize(batch.parcel, sizeof *batch.parcel + batch.parcel->length),
                 (struct file_message){.address = file_of(batch.fd)->address,
                                       .length = batch.runs.length,
                                       .verb = FILE_WRITE,
                                       .handle = batch.fd});
    batch.parcel = nullptr;
}

static void ask_at(const struct file_address *address, enum file_verb verb, int64_t number,
                   size_t length)
{
    send_batch();
    send_request(create_request(address, 0),
                 (struct file_message){*address, number, length, verb, REMOTE_FD_MIN, 0});
}

static void ask(int fd, enum file_verb verb, int64_t number)
{
    ask_at(&file_of(fd)->address, verb, number, 0);
}

static void await_all(void)
{
    send_batch();
    await(0);
    remote_has_writes = false;
}

/* Each call lies between these two. The second passes `result` on, unless there is an error. */
static void begin_call(void)
{
    pthread_mutex_lock(&lock);
    answer = (typeof(answer)){};
}

static int64_t end_call(int error, int64_t result)
{
    pthread_mutex_unlock(&lock);
    if (error)
        errno = error;
    return error ? -1 : result;
}

int remote_open(const struct file_address *address, int flags)
{
    int fd = REMOTE_FD_MIN;

    parcel_open_box(PARCEL_REPLIES);
    begin_call();
    ask_at(address, FILE_OPEN, flags, 0);
    await_all();
    if (answer.error)
        return end_call(answer.error, 0);
    while (fd - REMOTE_FD_MIN < file_count && file_of(fd)->address.opening)
        fd++;
    if (fd - REMOTE_FD_MIN == file_count)
        files = heap_resize(files, ++file_count * sizeof *files);
    *file_of(fd) = (struct remote_file){.address = *address};
    remote_acquire();
    return end_call(0, fd);
}

int remote_close(int fd)
{
    begin_call();
    ask(fd, FILE_CLOSE, 0);
    await_all();
    *file_of(fd) = (struct remote_file){};
    return end_call(answer.error, 0);
}

/* Returns the length that was read. */
static size_t fetch(int fd, char *data, size_t length, int64_t offset)
{
    answer = (typeof(answer)){.number = offset, .data = data, .length = length};
    for (size_t at = 0; at < answer.length && !answer.error; at += FILE_DATA_MAX)
        ask_at(&file_of(fd)->address, FILE_READ, offset + (int64_t)at,
               MIN(length - at, FILE_DATA_MAX));
    await_all();
    return answer.length;
}

static bool is_cached(int fd, int64_t offset, size_t slack)
{
    return remote_has_cache && cache.fd == fd && offset >= cache.offset
           && (uint64_t)(offset - cache.offset) < cache.length + slack;
}

static void fill_cache(int fd, size_t length, int64_t offset)
{
    cache.asked = is_cached(fd, offset, cache.asked) ? 2 * cache.asked : AHEAD_MIN;
    cache.asked = MIN(MAX(cache.asked, length), AHEAD_MAX);
    cache.bytes = heap_resize(cache.bytes, cache.asked);
    cache.fd = fd;
    cache.offset = offset;
    /* Set first, so that another thread's remote_acquire() in the meantime is not undone. */
    remote_has_cache = true;
    cache.length = fetch(fd, cache.bytes, cache.asked, offset);
    if (answer.error)
        cache.length = 0;
}

/* ROMIO takes no lock for a collective call, or for some reads through a view. */
static void lock_if_atomic(int fd, enum file_verb verb)
{
    if (file_of(fd)->atomic && !file_of(fd)->locked)
        ask(fd, verb, 0);
}

/* It may be short before the end of the file, as pread() may. */
ssize_t remote_read(int fd, void *data, size_t length, int64_t offset)
{
    begin_call();
    if (file_of(fd)->locked || file_of(fd)->atomic || length >= AHEAD_MAX) {
        lock_if_atomic(fd, FILE_LOCK);
        length = fetch(fd, data, length, offset);
        lock_if_atomic(fd, FILE_UNLOCK);
    } else {
        if (!is_cached(fd, offset, 0))
            fill_cache(fd, length, offset);
        length = MIN(length, cache.length - (offset - cache.offset));
        memcpy(data, cache.bytes + (offset - cache.offset), length);
    }
    return end_call(answer.error, (int64_t)length);
}

static void begin_batch(int fd)
{
    send_batch();
    batch.parcel = create_request(&file_of(fd)->address, FILE_DATA_MAX);
    batch.runs = (struct file_runs){.bytes = batch.parcel->bytes + sizeof(struct file_message)};
    batch.fd = fd;
    remote_has_writes = true;
}

ssize_t remote_write(int fd, const void *data, size_t length, int64_t offset)
{
    pthread_mutex_lock(&lock);
    remote_acquire();
    lock_if_atomic(fd, FILE_LOCK);
    for (size_t done = 0, step = 1; done < length && !file_of(fd)->refusal; done += step) {
        if (!batch.parcel || batch.fd != fd || step == 0)
            begin_batch(fd);
        step = file_runs_add(&batch.runs, (const char *)data + done, length - done,
                             offset + (int64_t)done);
    }
    lock_if_atomic(fd, FILE_UNLOCK);
    if (file_of(fd)->atomic && !file_of(fd)->locked)
        await_all();
    return end_call(file_of(fd)->refusal, (int64_t)length);
}

static int64_t ask_and_wait(int fd, enum file_verb verb, int64_t number)
{
    begin_call();
    remote_acquire();
    ask(fd, verb, number);
    await_all();
    if (verb == FILE_SYNC && !file_of(fd)->refusal)
        file_of(fd)->refusal = answer.error;
    return end_call(verb == FILE_SYNC ? file_of(fd)->refusal : answer.error, answer.number);
}

int remote_sync(int fd)
{
    return (int)ask_and_wait(fd, FILE_SYNC, 0);
}

int64_t remote_get_size(int fd)
{
    return ask_and_wait(fd, FILE_GET_SIZE, 0);
}

int remote_set_size(int fd, int64_t size)
{
    return (int)ask_and_wait(fd, FILE_SET_SIZE, size);
}

int remote_lock(int fd)
{
    begin_call();
    file_of(fd)->locked = true;
    ask(fd, FILE_LOCK, 0);
    return end_call(0, 0);
}

/* An atomic write has arrived when its call returns. */
int remote_unlock(int fd)
{
    begin_call();
    file_of(fd)->locked = false;
    ask(fd, FILE_UNLOCK, 0);
    if (remote_has_writes)
        await_all();
    return end_call(0, 0);
}

void remote_set_atomic(file_id opening, bool atomic)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < file_count; i++)
        if (files[i].address.opening == opening && !files[i].address.pointer)
            files[i].atomic = atomic;
    pthread_mutex_unlock(&lock);
}

int remote_delete(file_id export)
{
    parcel_open_box(PARCEL_REPLIES);
    begin_call();
    ask_at(&(struct file_address){.export = export}, FILE_DELETE, 0, 0);
    await_all();
    return end_call(answer.error, 0);
}

void remote_finish_writes(void)
{
    begin_call();
    await_all();
    end_call(0, 0);
}

void remote_sync_all(void)
{
    for (int i = 0; i < file_count; i++)
        if (files[i].address.opening)
            remote_sync(REMOTE_FD_MIN + i);
}

void remote_last_writes(void)
{
    if (!remote_has_writes || pthread_mutex_trylock(&lock) != 0)
        return;
    give_up_at = time(nullptr) + LAST_WRITES_SECONDS;
    await_all();
    give_up_at = 0;
    pthread_mutex_unlock(&lock);
}

int remote_refusal(file_id opening)
{
    int error = 0;

    remote_release();
    pthread_mutex_lock(&lock);
    for (int i = 0; i < file_count && !error; i++)
        if (!opening || files[i].address.opening == opening)
            error = files[i].refusal;
    pthread_mutex_unlock(&lock);
    return error;
}
