/* Giving up root. */
#ifndef GRAM_ROOT_PRIVILEGES_H
#define GRAM_ROOT_PRIVILEGES_H

#include <sys/types.h>

/* Become this user for good, keeping the supplementary groups. Exits if that fails or can be
 * undone. */
void privileges_drop(uid_t uid, gid_t gid);

/* The same with no supplementary groups, and with no way to gain rights by executing a program. */
void privileges_drop_all(uid_t uid, gid_t gid);

#endif
