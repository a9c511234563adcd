#include "rsl/nearest.h"

#include <ctype.h>

enum { LONGEST = 48 };

static size_t essence(const char *name, char letters[LONGEST])
{
    size_t length = 0;

    for (; *name && length < LONGEST; name++)
        if (*name != '_' && *name != '-')
            letters[length++] = (char)tolower((unsigned char)*name);
    return length;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The fewest insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST + 1][LONGEST + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    char wrong[LONGEST] = "", known[LONGEST] = "";
    size_t wrong_length = essence(nearest->wrong, wrong), known_length = essence(name, known);
    size_t distance = edit_distance(wrong, wrong_length, known, known_length);

    if (distance <= (wrong_length + 1) / 3 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = name;
        nearest->distance = distance;
    }
}

int nearest_advise(const struct nearest *nearest, const char *otherwise, struct error *err)
{
    if (nearest->best)
        return error_set(err, "%s; did you mean %s?", err->text, nearest->best);
    return error_set(err, "%s; %s", err->text, otherwise);
}
