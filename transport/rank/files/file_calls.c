#include "transport/rank/files/file_calls.h"

#include "transport/rank/files/file_server.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/files/stand_in.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

enum { PRINTED_MAX = 10 };

struct open_file {
    struct open_file *next;
    MPI_File file;
    MPI_Comm comm;
    int mode;
    struct file_address address;
    enum romio_use use;
    char *path;
};

static struct open_file *open_files;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Programs and libraries often drop an error's text, and some hide their stderr. */
void file_tell_user(const char *format, ...)
{
    static int printed;
    struct rank_page *page = process_page();
    char note[sizeof page->note];
    va_list arguments;

    va_start(arguments);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    if (strcmp(page->note, note) != 0 && printed < PRINTED_MAX) {
        dprintf(STDERR_FILENO, "gridrun: %s\n", note);
        printed++;
    }
    memcpy(page->note, note, sizeof note);
    pthread_mutex_unlock(&lock);
}

void file_calls_adopt(MPI_File file, MPI_Comm comm, int mode, const char *path,
                      const struct file_address *address, enum romio_use use)
{
    struct open_file *open = heap_zeroed(1, sizeof *open);

    *open = (struct open_file){nullptr,  file, MPI_COMM_NULL,          mode,
                               *address, use,  stand_in_absolute(path)};
    LIBRARY_CALL(Comm_dup)(comm, &open->comm);
    pthread_mutex_lock(&lock);
    LL_PREPEND(open_files, open);
    pthread_mutex_unlock(&lock);
}

static struct open_file *find(MPI_File file)
{
    struct open_file *open;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(open_files, open, file, file);
    pthread_mutex_unlock(&lock);
    return open;
}

static void tell_incomplete(const struct open_file *open, const char *cause)
{
    file_tell_user("%.300s is incomplete, since its home, rank %u, could not write it: %s",
                   basename(open->path), file_id_rank(open->address.export), cause);
}

static int report_refusal(const struct open_file *open, const char *function)
{
    const int error = remote_refusal(open->address.opening);

    if (!error)
        return MPI_SUCCESS;
    tell_incomplete(open, strerror(error));
    const int code = library_make_error(MPI_ERR_IO, function, strerror(error));
    LIBRARY_CALL(File_call_errhandler)(open->file, code);
    return code;
}

/* ROMIO's close has a barrier, so the home has every rank's writes when any returns. */
ENTRY(File_close, (MPI_File * file), (file))
{
    struct open_file *open = file ? find(*file) : nullptr;

    if (!open)
        return ENTRY_REAL(File_close)(file);
    /* ROMIO drops the file's error handler before it closes, so it cannot be left to report this.
     */
    const int refusal = report_refusal(open, "MPI_File_close");
    pthread_mutex_lock(&lock);
    LL_DELETE(open_files, open);
    pthread_mutex_unlock(&lock);
    if (open->mode & MPI_MODE_DELETE_ON_CLOSE)
        stand_in_remove(open->path);
    const int result = ENTRY_REAL(File_close)(file);
    if (result != MPI_SUCCESS && refusal == MPI_SUCCESS && !(open->mode & MPI_MODE_RDONLY))
        tell_incomplete(open, "closing it failed");
    if (open->use == ROMIO_COPY)
        file_server_withdraw(open->address.export);
    PMPI_Comm_free(&open->comm);
    free(open->path);
    free(open);
    return refusal == MPI_SUCCESS ? result : refusal;
}

void file_calls_finish(void)
{
    remote_sync_all();
    const int error = remote_refusal(0);
    if (error)
        process_fail("a file that the program left open is incomplete, since its home could not "
                     "write it (%s); make room there, and close files before MPI_Finalize",
                     strerror(error));
}

/* Later hints must not undo those of the open. */
static any_handle keep_hints(MPI_File file, any_handle info, MPI_Info *made)
{
    const struct open_file *open = find(file);

    *made = open && (MPI_Info)info != MPI_INFO_NULL ? romio_hints((MPI_Info)info, open->use)
                                                    : MPI_INFO_NULL;
    return *made == MPI_INFO_NULL ? info : *made;
}

static int free_hints(MPI_Info *made, int result)
{
    if (*made != MPI_INFO_NULL)
        LIBRARY_CALL(Info_free)(made);
    return result;
}

ENTRY(File_set_info, (MPI_File file, any_handle info), (file, info))
{
    MPI_Info made;

    return free_hints(&made, ENTRY_REAL(File_set_info)(file, keep_hints(file, info, &made)));
}

ENTRY(File_set_view,
      (MPI_File file, MPI_Offset offset, any_handle element, any_handle type, const char *form,
       any_handle info),
      (file, offset, element, type, form, info))
{
    MPI_Info made;

    remote_release(); /* ROMIO has a barrier here */
    return free_hints(&made, ENTRY_REAL(File_set_view)(file, offset, element, type, form,
                                                       keep_hints(file, info, &made)));
}

/* ROMIO's gathering makes the ranks meet before a collective write and after it. HDF5 counts on
 * that to order it among other accesses, and ROMIO itself to keep one ordered call from passing
 * another. With the gathering off, this does it. */
static int meet(MPI_File file, const char *, int result)
{
    const struct open_file *open = find(file);

    if (open)
        PMPI_Barrier(open->comm);
    return result;
}

/* By the second meeting the rank's writes have arrived, so the call can report their errors. */
static int meet_to_write(MPI_File file, const char *ended, int result)
{
    const struct open_file *open = find(file);

    meet(file, ended, result);
    return open && ended && result == MPI_SUCCESS ? report_refusal(open, ended) : result;
}

/* The others order the ranks by ROMIO's own messages, which may pass this library by. */
static int release(MPI_File, const char *, int result)
{
    remote_release();
    return result;
}

ENTRY(File_set_atomicity, (MPI_File file, int flag), (file, flag))
{
    const struct open_file *open = find(file);

    remote_release();
    const int result = ENTRY_REAL(File_set_atomicity)(file, flag);
    if (open && result == MPI_SUCCESS)
        remote_set_atomic(open->address.opening, flag);
    return result;
}

/* The second step is given the name of the call that has ended, and its result. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BETWEEN(step, name, parameters, arguments)                                                 \
    ENTRY(name, parameters, arguments)                                                             \
    {                                                                                              \
        step(file, nullptr, MPI_SUCCESS);                                                          \
        return step(file, "MPI_" #name, ENTRY_REAL(name) arguments);                               \
    }
/* An access, and one at an offset. Any last argument is the name of a pointer. */
#define PLAIN(step, name, Count, ...)                                                              \
    BETWEEN(                                                                                       \
        step, name,                                                                                \
        (MPI_File file, void *data, Count count, any_handle type __VA_OPT__(, void *__VA_ARGS__)), \
        (file, data, count, type __VA_OPT__(, __VA_ARGS__)))
#define AT(step, name, Count, ...)                                                                 \
    BETWEEN(step, name,                                                                            \
            (MPI_File file, MPI_Offset offset, void *data, Count count,                            \
             any_handle type __VA_OPT__(, void *__VA_ARGS__)),                                     \
            (file, offset, data, count, type __VA_OPT__(, __VA_ARGS__)))
#define ACCESS(FORM, step, name, ...)                                                              \
    FORM(step, name, int, __VA_ARGS__)                                                             \
    FORM(step, name##_c, MPI_Count, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

ACCESS(PLAIN, meet_to_write, File_write_all, status)
ACCESS(AT, meet_to_write, File_write_at_all, status)
ACCESS(PLAIN, meet, File_write_all_begin)
ACCESS(AT, meet, File_write_at_all_begin)
ACCESS(PLAIN, meet_to_write, File_write_ordered, status)
ACCESS(PLAIN, meet, File_write_ordered_begin)
ACCESS(PLAIN, meet, File_read_ordered, status)
ACCESS(PLAIN, meet, File_read_ordered_begin)
ACCESS(PLAIN, release, File_read_all, status)
ACCESS(AT, release, File_read_at_all, status)
ACCESS(PLAIN, release, File_read_all_begin)
ACCESS(AT, release, File_read_at_all_begin)
ACCESS(PLAIN, release, File_iread_all, request)
ACCESS(AT, release, File_iread_at_all, request)
BETWEEN(release, File_sync, (MPI_File file), (file))
BETWEEN(release, File_set_size, (MPI_File file, MPI_Offset size), (file, size))
BETWEEN(meet_to_write, File_preallocate, (MPI_File file, MPI_Offset size), (file, size))
BETWEEN(meet, File_seek_shared, (MPI_File file, MPI_Offset offset, int whence),
        (file, offset, whence))
