#include "launcher/tools/tail.h"

#include "common/util/memory.h"

#include <string.h>
#include <sys/param.h>
#include <uthash.h>
#include <utlist.h>

struct line {
    uint64_t key; /* its rank and kind */
    char *text;
    size_t size;
    struct line *prev, *next;
    UT_hash_handle hh;
};

struct tail_source {
    struct line *lines; /* in the order in which they were last added to */
    struct line *open;  /* those that have not ended, by key */
    size_t count, bytes, share;
};

struct tail {
    struct tail_source *sources;
    size_t source_count, lines;
};

struct tail *tail_create(size_t source_count, size_t lines)
{
    struct tail *tail = xcalloc(1, sizeof *tail);

    *tail = (struct tail){xcalloc(source_count, sizeof *tail->sources), source_count, lines};
    return tail;
}

static struct line *find_open(const struct tail_source *source, uint64_t key)
{
    struct line *line;

    HASH_FIND(hh, source->open, &key, sizeof key, line);
    return line;
}

static void detach(struct tail_source *source, struct line *line)
{
    if (source->open && line->text[line->size - 1] != '\n')
        HASH_DEL(source->open, line);
    DL_DELETE(source->lines, line);
    source->count--;
    source->bytes -= line->size;
}

static void drop_oldest(struct tail_source *source)
{
    struct line *line = source->lines;

    detach(source, line);
    free(line->text);
    free(line);
}

static void add_piece(struct tail_source *source, uint64_t key, const char *text, size_t size)
{
    struct line *line = find_open(source, key);

    if (line)
        detach(source, line);
    else
        line = xcalloc(1, sizeof *line);
    line->key = key;
    line->text = xreallocarray(line->text, line->size + size, 1);
    memcpy(line->text + line->size, text, size);
    line->size += size;
    if (text[size - 1] != '\n')
        HASH_ADD(hh, source->open, key, sizeof key, line);
    DL_APPEND(source->lines, line);
    source->count++;
    source->bytes += line->size;
}

void tail_add(struct tail *tail, size_t index, enum output_record kind, uint32_t rank,
              const char *text, size_t size)
{
    struct tail_source *source = &tail->sources[index];

    for (const char *end = text + size, *next; text < end; text = next) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        next = newline ? newline + 1 : end;
        add_piece(source, (uint64_t)kind << 32 | rank, text, (size_t)(next - text));
        /* Lines that are still open do not count, or a rank's could lose its start to others'. */
        while (source->lines
               && (source->count - HASH_COUNT(source->open) > tail->lines
                   || source->bytes > TAIL_BYTES_MAX))
            drop_oldest(source);
    }
}

static void deal_shares(struct tail *tail)
{
    size_t left = tail->lines;

    for (size_t before = 0; left != before;) {
        before = left;
        for (size_t i = 0; left && i < tail->source_count; i++) {
            if (tail->sources[i].share < tail->sources[i].count) {
                tail->sources[i].share++;
                left--;
            }
        }
    }
}

void tail_finish(struct tail *tail, tail_printer *print, void *context)
{
    deal_shares(tail);
    for (size_t i = 0; i < tail->source_count; i++) {
        for (struct tail_source *source = &tail->sources[i]; source->lines; drop_oldest(source)) {
            const struct line *line = source->lines;
            if (source->count <= source->share)
                print(context, i, (enum output_record)(line->key >> 32), (uint32_t)line->key,
                      line->text, line->size);
        }
    }
    free(tail->sources);
    free(tail);
}
