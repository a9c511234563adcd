/* Files that must go even if the rank is killed: the helper removes those that are marked. */
#ifndef TRANSPORT_RANK_FRONT_SHM_MARKS_H
#define TRANSPORT_RANK_FRONT_SHM_MARKS_H

/* Mark a file before making it, and unmark it after removing it. `path` is absolute, and its last
 * part is unique among the marked ones. Both are best effort, and keep errno. */
void leftovers_mark(const char *path);
void leftovers_unmark(const char *path);

/* Mark a socket or a folder that has just been made. It stays if something else has taken its
 * place by the end, or the folder is not empty. */
void leftovers_mark_stand_in(const char *path);

#endif
