#include "launcher/output/output_copy.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/output/output_record.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Stands for omitted output. It has no body, and its number is the count of bytes omitted. */
enum { RECORD_OMISSION = 15 };

struct output_copy {
    struct output_cursor end; /* of what has been written */
    uint64_t file_size_max, given;
    uint32_t omitted; /* since the last pending record */
    struct evbuffer *pending;
    int fd; /* -1 until there is something to write */
};

static char *path_of_file(const struct output_cursor *cursor, uint64_t file)
{
    char *folder = job_record_attempt_folder(cursor->record, cursor->attempt);
    char *path = file ? xasprintf("%s/output.%u.%ju", folder, cursor->site, (uintmax_t)file)
                      : xasprintf("%s/output.%u", folder, cursor->site);

    free(folder);
    return path;
}

/* The first file after this one, or 0 if there is none. */
static uint64_t find_next_file(const struct output_cursor *cursor, uint64_t file)
{
    char *prefix = xasprintf("output.%u.", cursor->site);
    char *folder = job_record_attempt_folder(cursor->record, cursor->attempt);
    struct strv names = {};
    uint64_t next = 0;

    folder_list(folder, &names);
    free(folder);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_after(names.items[i], prefix))
            continue;
        uint64_t found = strtoull(names.items[i] + strlen(prefix), nullptr, 10);
        if (found > file && (!next || found < next))
            next = found;
    }
    strv_clear(&names);
    free(prefix);
    return next;
}

/* The file is opened each time, so that NFS shows what another host has added. */
static size_t read_block(const struct output_cursor *cursor, char *block, size_t size)
{
    char *path = path_of_file(cursor, cursor->file);
    struct stat status;
    int fd = file_stat_fresh(path, &status) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    free(path);
    if (fd < 0)
        return 0;
    ssize_t got = pread(fd, block, size, (off_t)cursor->position);
    close(fd);
    return (size_t)MAX(got, 0);
}

static bool read_records(struct output_cursor *cursor, output_visitor *visit, void *context)
{
    static char block[CHANNEL_EXPECT_MAX];
    size_t size = read_block(cursor, block, sizeof block), at = 0;

    while (size - at >= FRAME_HEADER_SIZE) {
        struct frame record = frame_decode(block + at);
        /* A loss of power can leave zeros. */
        if (!record.type || size - at - FRAME_HEADER_SIZE < record.size)
            break;
        if (record.type == RECORD_OMISSION) {
            cursor->offset += record.number;
        } else {
            if (visit)
                visit(context, cursor->offset, record, block + at + FRAME_HEADER_SIZE);
            cursor->offset += FRAME_HEADER_SIZE + record.size;
        }
        at += FRAME_HEADER_SIZE + record.size;
    }
    cursor->position += at;
    return at > 0;
}

static void move_to_file(struct output_cursor *cursor, uint64_t file)
{
    cursor->file = cursor->offset = file;
    cursor->position = 0;
}

enum output_step output_copy_read(struct output_cursor *cursor, output_visitor *visit,
                                  void *context)
{
    /* Look for the next file first: if there is one, this file is complete when we read it. */
    uint64_t next = find_next_file(cursor, cursor->file), reached = cursor->offset;

    if (read_records(cursor, visit, context))
        return OUTPUT_ADVANCED;
    if (!next)
        return OUTPUT_AT_END;
    move_to_file(cursor, next);
    return next > reached ? OUTPUT_DROPPED : OUTPUT_ADVANCED;
}

uint64_t output_copy_offset(const struct output_copy *copy)
{
    return copy->given;
}

static void add_omission(struct output_copy *copy)
{
    if (copy->omitted)
        frame_put(copy->pending, (struct frame){RECORD_OMISSION, copy->omitted, 0}, nullptr);
    copy->omitted = 0;
}

void output_copy_add(struct output_copy *copy, const char *bytes, size_t size)
{
    add_omission(copy);
    evbuffer_add(copy->pending, bytes, size);
    copy->given += size;
}

void output_copy_omit(struct output_copy *copy, size_t size)
{
    copy->omitted += (uint32_t)size;
    copy->given += size;
}

static int close_file(struct output_copy *copy)
{
    int result = copy->fd < 0 ? 0 : close(copy->fd);

    copy->fd = -1;
    return result;
}

/* Earlier writes may have been lost too, so the file itself says where to go on. */
static int fail(struct output_copy *copy, struct error *err)
{
    error_format(err, "%s: %m", copy->end.record->folder);
    close_file(copy);
    evbuffer_drain(copy->pending, evbuffer_get_length(copy->pending));
    move_to_file(&copy->end, copy->end.file);
    while (read_records(&copy->end, nullptr, nullptr))
        continue;
    copy->given = copy->end.offset;
    return -1;
}

static void begin_file(struct output_copy *copy, uint64_t offset)
{
    uint64_t previous = copy->end.file;

    for (uint64_t file = 0; (file = find_next_file(&copy->end, file)) && file < previous;) {
        char *path = path_of_file(&copy->end, file);
        unlink(path);
        free(path);
    }
    move_to_file(&copy->end, offset);
}

/* A kill or a full disk may have left half a record. */
static int open_file(struct output_copy *copy)
{
    char *path = path_of_file(&copy->end, copy->end.file);

    copy->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    free(path);
    return copy->fd < 0 ? -1 : ftruncate(copy->fd, (off_t)copy->end.position);
}

int output_copy_flush(struct output_copy *copy, struct error *err)
{
    add_omission(copy);
    size_t size = evbuffer_get_length(copy->pending);
    if (!size)
        return 0;
    if (copy->end.position >= copy->file_size_max) {
        if (close_file(copy) < 0)
            return fail(copy, err);
        begin_file(copy, copy->end.offset);
    }
    if (copy->fd < 0 && open_file(copy) < 0)
        return fail(copy, err);
    while (evbuffer_get_length(copy->pending))
        if (evbuffer_write(copy->pending, copy->fd) <= 0)
            return fail(copy, err);
    copy->end.position += size;
    copy->end.offset = copy->given;
    return 0;
}

int output_copy_finish(struct output_copy *copy, struct error *err)
{
    if (output_copy_flush(copy, err) < 0)
        return -1;
    return close_file(copy) < 0 ? fail(copy, err) : 0;
}

void output_copy_skip(struct output_copy *copy, uint64_t offset)
{
    if (offset <= copy->given)
        return;
    close_file(copy);
    begin_file(copy, offset);
    copy->given = offset;
}

static void note_text(void *found, uint64_t, struct frame record, const char *)
{
    if (record.size && (record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR))
        *(bool *)found = true;
}

static bool has_attempt(const struct job_record *record, unsigned attempt)
{
    char *folder = job_record_attempt_folder(record, attempt);
    bool exists = access(folder, F_OK) == 0;

    free(folder);
    return exists;
}

bool output_copy_is_unread(const struct job_record *record, size_t site_count)
{
    bool has_text = false;

    if (job_record_was_read(record))
        return false;
    for (unsigned attempt = 0; has_attempt(record, attempt); attempt++) {
        for (unsigned site = 0; site < site_count; site++) {
            struct output_cursor cursor = {.record = record, .attempt = attempt, .site = site};
            while (!has_text && output_copy_read(&cursor, note_text, &has_text) != OUTPUT_AT_END)
                continue;
        }
    }
    return has_text;
}

struct output_copy *output_copy_create(struct output_cursor end, size_t site_count)
{
    struct output_copy *copy = xcalloc(1, sizeof *copy);

    *copy = (struct output_copy){
        .end = end,
        .file_size_max = MAX(OUTPUT_COPY_FILE_SIZE / site_count, OUTPUT_COPY_FILE_SIZE_MIN),
        .given = end.offset,
        .pending = xcheck(evbuffer_new()),
        .fd = -1,
    };
    return copy;
}

void output_copy_destroy(struct output_copy *copy)
{
    if (!copy)
        return;
    close_file(copy);
    evbuffer_free(copy->pending);
    free(copy);
}
