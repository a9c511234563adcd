#include "gram/node/pmix/exchange.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "gram/node/pmi/pmix_lines.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>

/* What one node brought. The parts of different nodes may come mixed. */
struct share {
    char *bytes;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static exchange_handler *waiting;
static void *waiting_context;

void exchange_tell(const char *format, ...)
{
    char line[PMIX_LINES_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    dprintf(PMIX_LINES_FD, "%s\n", line);
    pthread_mutex_unlock(&lock);
}

/* A byte is two letters from 'a' to 'p'. */
static void put(long node, const char *data, size_t size)
{
    char letters[PMIX_LINES_VALUE_MAX];

    for (size_t i = 0; i < size; i++) {
        letters[2 * i] = (char)('a' + ((unsigned char)data[i] >> 4));
        letters[2 * i + 1] = (char)('a' + (data[i] & 15));
    }
    exchange_tell("put pmix%ld %.*s", node, (int)(2 * size), letters);
}

bool exchange_enter(long node, const char *data, size_t size, exchange_handler *handler,
                    void *context)
{
    pthread_mutex_lock(&lock);
    bool is_free = !waiting;
    if (is_free) {
        waiting = handler;
        waiting_context = context;
    }
    pthread_mutex_unlock(&lock);
    if (!is_free)
        return false;
    for (size_t at = 0; at < size; at += PMIX_LINES_VALUE_MAX / 2)
        put(node, data + at, MIN(size - at, PMIX_LINES_VALUE_MAX / 2));
    exchange_tell("fence");
    return true;
}

static void add_part(struct share *share, const char *letters)
{
    for (; letters[0] >= 'a' && letters[1] >= 'a'; letters += 2)
        *ARRAY_APPEND(share->bytes, share->size) =
            (char)((letters[0] - 'a') << 4 | (letters[1] - 'a'));
}

static void end_fence(const struct share *shares, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += shares[i].size;
    char *data = xcalloc(size + 1, 1), *end = data;
    for (size_t i = 0; i < count; i++)
        if (shares[i].size)
            end = mempcpy(end, shares[i].bytes, shares[i].size);
    pthread_mutex_lock(&lock);
    exchange_handler *handler = waiting;
    void *context = waiting_context;
    waiting = nullptr;
    pthread_mutex_unlock(&lock);
    if (handler)
        handler(context, data, size);
    else
        free(data);
}

bool exchange_serve(void)
{
    enum { NODES_MAX = 1 << 20 };
    char line[PMIX_LINES_MAX], *letters;
    struct share *shares = nullptr;
    size_t count = 0;
    bool has_ended = false;

    while (!has_ended && fgets(line, sizeof line, stdin)) {
        const char *number = text_after(line, "put pmix");
        size_t node = number ? strtoul(number, &letters, 10) : NODES_MAX;
        has_ended = strcmp(line, "fence\n") == 0;
        if (node >= NODES_MAX || *letters != ' ')
            continue;
        while (count <= node)
            (void)ARRAY_APPEND(shares, count);
        add_part(&shares[node], letters + 1);
    }
    if (has_ended)
        end_fence(shares, count);
    for (size_t i = 0; i < count; i++)
        free(shares[i].bytes);
    free(shares);
    return has_ended;
}
