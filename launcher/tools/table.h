/* Aligned columns on stdout. */
#ifndef LAUNCHER_TOOLS_TABLE_H
#define LAUNCHER_TOOLS_TABLE_H

#include <jansson.h>

struct column {
    const char *title, *key;
};

/* One line for each object in the array `rows`, under a line of titles. `columns` ends with an
 * empty one. What is missing or null shows as "-", and control characters as "?". */
void table_print(const struct column *columns, const json_t *rows);

#endif
