/* Where the running program's file is. In a runtime or a bundle the kernel cannot say, since there
 * gridrun-start has the loader run it. */
#ifndef COMMON_UTIL_OWN_PROGRAM_H
#define COMMON_UTIL_OWN_PROGRAM_H

/* What stands between the folder and the name of a program that is run in that way. */
#define OWN_PROGRAM_REAL "/.real/"

/* A path by which to read the program's file. Not to free. */
const char *own_program_file(void);

/* The folder in which it was started, to free; nullptr with errno set without /proc. */
char *own_program_folder(void);

#endif
