/* What a rank keeps of a file that has its home elsewhere: that home, for when the name is used
 * again, and something of that name, for libraries that look whether the file exists.
 *
 * The stand-in is a socket. So it cannot be mistaken for an empty file: opening it fails, and
 * staging leaves it out. The node helper removes it when the ranks have ended. */
#ifndef TRANSPORT_RANK_FILES_STAND_IN_H
#define TRANSPORT_RANK_FILES_STAND_IN_H

#include "transport/rank/files/file_message.h"

/* The file exists at its home, and has been opened to change it or not. Whatever has its name here
 * stays. */
void stand_in_make(const char *path, file_id export, bool changes);

/* The file is gone from its home, which stays the home of that name. */
void stand_in_remove(const char *path);

/* Where this rank has last used the name, or 0. A file that has been written here since is another
 * file, and has no home elsewhere. At the home's site, where it may be the home's own, only one
 * that has been replaced is. */
file_id stand_in_export(const char *path);

/* An absolute name for `path`, through its folder's real one if that exists. To free. */
char *stand_in_absolute(const char *path);

/* The same with its links kept, so that they are followed anew at each use. */
char *stand_in_unresolved(const char *path);

#endif
