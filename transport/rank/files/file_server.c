#include "transport/rank/files/file_server.h"

#include "transport/rank/core/parcel.h"
#include "transport/rank/files/file_runs.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

static_assert(sizeof(struct file_message) + FILE_DATA_MAX <= WIRE_PIECE_MAX, "a parcel holds it");

/* For so long after a request, the thread wakes for all that comes on the socket. */
enum { EAGER_SECONDS = 2 };

struct export {
    struct export *next;
    file_id id;
    bool writable;
    char path[];
};

/* All ranks of an opening share one descriptor. */
struct opening {
    struct opening *next;
    struct file_address address;
    int fd;
    unsigned users;
    int error; /* of an fsync() or close(), which the kernel reports only once */
    bool locked, unsynced;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* covers these three */
static struct export *exports;
static pthread_t thread;
static bool running;

/* The thread's own. */
static struct opening *openings;
static struct parcel *held;     /* requests of ranks that wait for a lock, oldest first */
static struct parcel *released; /* those that an unlock has given another try */
static bool *is_held;           /* by rank */

static struct export *find_export(file_id id)
{
    struct export *export;

    LL_SEARCH_SCALAR(exports, export, id, id);
    return export;
}

/* Gives a copy of the path, so that the lock is not held while the disk is used. */
static int check_export(file_id id, bool to_change, char path[static PATH_MAX])
{
    pthread_mutex_lock(&lock);
    const struct export *export = find_export(id);
    int error = !export || (to_change && !export->writable) ? EACCES : 0;

    if (!error && snprintf(path, PATH_MAX, "%s", export->path) >= PATH_MAX)
        error = ENAMETOOLONG;
    pthread_mutex_unlock(&lock);
    return error;
}

static struct opening *find_opening(const struct file_address *address)
{
    struct opening *opening;

    LL_FOREACH (openings, opening)
        if (memcmp(&opening->address, address, sizeof *address) == 0)
            break;
    return opening;
}

/* These return an errno, or 0. */

static int errno_of(int64_t result)
{
    return result < 0 ? errno : 0;
}

static int open_file(struct opening *opening, const struct file_message *message)
{
    const int flags = (int)message->number & (O_ACCMODE | O_CREAT | O_EXCL);
    const bool pointer = message->address.pointer;
    char path[PATH_MAX];

    if (!opening) {
        int error = check_export(message->address.export, !pointer && flags != O_RDONLY, path);
        if (error)
            return error;
        int fd = pointer ? memfd_create("gridrun-pointer", MFD_CLOEXEC)
                         : open(path, flags | O_CLOEXEC | O_NOCTTY, DEFFILEMODE);
        if (fd < 0)
            return errno;
        opening = heap_zeroed(1, sizeof *opening);
        *opening = (struct opening){.address = message->address, .fd = fd};
        LL_PREPEND(openings, opening);
    }
    opening->users++;
    return 0;
}

/* A network file system stores the data and reports its errors at any close(), so each rank's close
 * makes one. */
static int close_file(struct opening *opening)
{
    const int fd = --opening->users ? fcntl(opening->fd, F_DUPFD_CLOEXEC, 0) : opening->fd;

    if (fd >= 0 && close(fd) < 0)
        opening->error = errno;
    const int error = opening->error;
    if (!opening->users) {
        LL_DELETE(openings, opening);
        free(opening);
    }
    return error;
}

static int delete_file(const struct file_message *message)
{
    char path[PATH_MAX];
    int error = check_export(message->address.export, true, path);

    return error ? error : errno_of(unlink(path));
}

static int read_file(const struct opening *opening, const struct file_message *message,
                     struct parcel *reply)
{
    ssize_t length = file_read_fully(opening->fd, reply->bytes + reply->length, message->length,
                                     message->number);

    reply->length += length < 0 ? 0 : (size_t)length;
    return errno_of(length);
}

/* Every rank asks for this, and one fsync() serves them all. A device has nothing to store. */
static int sync_file(struct opening *opening)
{
    if (opening->unsynced && fsync(opening->fd) < 0 && errno != EINVAL)
        opening->error = errno;
    opening->unsynced = false;
    return opening->error;
}

static void unlock_file(struct opening *opening)
{
    const struct parcel *request;

    opening->locked = false;
    DL_FOREACH (held, request)
        is_held[request->peer] = false;
    DL_CONCAT(held, released);
    released = held;
    held = nullptr;
}

static int carry_out(struct opening *opening, struct file_message *message, const char *data,
                     struct parcel *reply)
{
    if (message->verb == FILE_OPEN)
        return open_file(opening, message);
    if (message->verb == FILE_DELETE)
        return delete_file(message);
    if (!opening)
        return EBADF;
    switch (message->verb) {
    case FILE_CLOSE:
        return close_file(opening);
    case FILE_READ:
        return read_file(opening, message, reply);
    case FILE_WRITE:
        opening->unsynced = true;
        return errno_of(file_write_runs(opening->fd, data, message->length));
    case FILE_SYNC:
        return sync_file(opening);
    case FILE_GET_SIZE:
        return errno_of(message->number = lseek64(opening->fd, 0, SEEK_END));
    case FILE_SET_SIZE:
        opening->unsynced = true;
        return errno_of(ftruncate64(opening->fd, message->number));
    case FILE_LOCK:
        opening->locked = true;
        return 0;
    case FILE_UNLOCK:
        unlock_file(opening);
        return 0;
    default:
        return EINVAL;
    }
}

static struct file_message read_request(const struct parcel *request)
{
    struct file_message message = {};

    if (request->length >= sizeof message)
        memcpy(&message, request->bytes, sizeof message);
    if (message.length > FILE_DATA_MAX
        || request->length != sizeof message + (message.verb == FILE_WRITE ? message.length : 0))
        process_fail("rank %u asked for a file in a way that this rank does not understand; "
                     "install the same version of gridrun at every site",
                     request->peer);
    return message;
}

static void serve(struct parcel *request)
{
    struct file_message message = read_request(request);
    struct opening *opening = find_opening(&message.address);

    if (is_held[request->peer] || (message.verb == FILE_LOCK && opening && opening->locked)) {
        is_held[request->peer] = true;
        DL_APPEND(held, request);
        return;
    }
    struct parcel *reply =
        parcel_create(PARCEL_REPLIES, request->peer,
                      sizeof message + (message.verb == FILE_READ) * message.length);
    reply->length = sizeof message;
    message.error = carry_out(opening, &message, request->bytes + sizeof message, reply);
    memcpy(reply->bytes, &message, sizeof message);
    parcel_send(reply);
    free(request);
}

static struct parcel *next_request(void)
{
    const time_t since = time(nullptr);
    struct parcel *request = released;

    if (request)
        DL_DELETE(released, request);
    while (!request && !(request = parcel_take(PARCEL_REQUESTS)))
        parcel_wait(PARCEL_REQUESTS, time(nullptr) - since < EAGER_SECONDS || parcel_some_unsent());
    return request;
}

/* An empty request from this rank itself ends the thread. */
static void *run(void *)
{
    struct parcel *request;

    is_held = heap_zeroed(process_layout()->size, sizeof *is_held);
    while ((request = next_request())->length > 0 || request->peer != process_page()->rank)
        serve(request);
    free(request);
    free(is_held);
    return nullptr;
}

/* Signals are left to the program's threads. That also turns SIGXFSZ into an error. */
static void start(void)
{
    sigset_t all, before;

    parcel_open_box(PARCEL_REQUESTS);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, nullptr, run, nullptr);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error)
        process_fail("the rank cannot start a thread to serve a file to other sites (%s); raise "
                     "its limits on processes and memory",
                     strerror(error));
    running = true;
}

void file_server_export(file_id id, const char *path, bool writable)
{
    const size_t length = path ? strlen(path) : 0;

    pthread_mutex_lock(&lock);
    struct export *export = find_export(id);
    if (!export) {
        export = heap_zeroed(1, sizeof *export + length + 1);
        export->id = id;
        memcpy(export->path, path ? path : "", length);
        LL_PREPEND(exports, export);
    }
    export->writable |= writable;
    if (!running)
        start();
    pthread_mutex_unlock(&lock);
}

bool file_server_path(file_id id, char path[static PATH_MAX])
{
    return check_export(id, false, path) == 0;
}

void file_server_withdraw(file_id id)
{
    pthread_mutex_lock(&lock);
    struct export *export = find_export(id);
    if (export)
        LL_DELETE(exports, export);
    pthread_mutex_unlock(&lock);
    free(export);
}

void file_server_stop(void)
{
    if (!running)
        return;
    parcel_send(parcel_create(PARCEL_REQUESTS, process_page()->rank, 0));
    pthread_join(thread, nullptr);
    running = false;
}
