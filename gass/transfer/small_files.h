/* Creates small files on several threads. Making a file costs far more than filling it, and on a
 * network file system most of that is waiting. No thread starts until there are many files. */
#ifndef GASS_TRANSFER_SMALL_FILES_H
#define GASS_TRANSFER_SMALL_FILES_H

#include <limits.h>
#include <sys/types.h>
#include <time.h>

enum { SMALL_FILE_MAX = 64 << 10 };

struct new_file {
    char name[NAME_MAX + 1];
    mode_t mode;
    struct timespec time; /* of modification; all zeros for the present */
    size_t size;
};

/* Create a file that must not exist, in the open `folder`; and set its time and close it. Both
 * return -1 with errno set on failure. These serve for files of any size. */
int new_file_open(int folder, const char *name, mode_t mode);
int new_file_close(int fd, struct timespec time);

struct small_files *small_files_create(void);

/* Add a file of at most SMALL_FILE_MAX bytes. Returns where to put its content, which must be there
 * before the next call of any function here. `folder` must stay open until small_files_submit(). */
char *small_files_add(struct small_files *files, int folder, const struct new_file *file);

/* Have the files that were added so far written, now or soon. */
void small_files_submit(struct small_files *files);

/* Returns the name of a file that could not be written, with errno set, or else nullptr. With
 * `wait`, all files have been dealt with. */
const char *small_files_find_failure(struct small_files *files, bool wait);

/* Nothing is written once this returns. Accepts nullptr. */
void small_files_destroy(struct small_files *files);

#endif
