/* Redirecting the calls that one loaded library makes to others. Unlike a preloaded definition,
 * this costs the rest of the process nothing, and a job that never needs it nothing at all. */
#ifndef TRANSPORT_RANK_FILES_REDIRECT_H
#define TRANSPORT_RANK_FILES_REDIRECT_H

struct redirect {
    const char *name; /* also stands for the same with "64" after it */
    void *function;
};

/* For the library that holds `code`. The list ends with an empty row. Returns the bits, by row, of
 * the functions that the library imports and now calls as told. */
unsigned redirect_imports(const void *code, const struct redirect *list);

#endif
