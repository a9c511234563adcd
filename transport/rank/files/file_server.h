/* The home of files that ranks use across sites: a thread that does what they ask, while the
 * program's own threads compute. It touches no file but those that this rank has exported. */
#ifndef TRANSPORT_RANK_FILES_FILE_SERVER_H
#define TRANSPORT_RANK_FILES_FILE_SERVER_H

#include "transport/rank/files/file_message.h"

#include <limits.h>

/* Let ranks read the file at the absolute `path` and, if `writable`, make, change and delete it.
 * With nullptr they get only shared file pointers. An `id` that is exported already keeps its path,
 * and may become writable. Starts the thread if need be. */
void file_server_export(file_id id, const char *path, bool writable);

/* Give the path of an export, or return false. */
bool file_server_path(file_id id, char path[static PATH_MAX]);

/* What is open stays open. */
void file_server_withdraw(file_id id);

/* End the thread, if it runs, once no rank can ask for more. */
void file_server_stop(void);

#endif
