#include "launcher/output_file.h"

#include "common/memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int output_file_open(const struct job_record *record, unsigned site, struct error *err)
{
    char *path = xasprintf("%s/output.%u", record->folder, site);
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0)
        error_format(err, "cannot open %s: %m", path);
    free(path);
    return fd;
}

size_t output_visit_records(const char *bytes, size_t size, output_visitor *visit, void *context)
{
    size_t at = 0;

    while (size - at >= FRAME_HEADER_SIZE) {
        struct frame record = frame_decode(bytes + at);
        if (size - at - FRAME_HEADER_SIZE < record.size)
            break;
        visit(context, record, bytes + at + FRAME_HEADER_SIZE);
        at += FRAME_HEADER_SIZE + record.size;
    }
    return at;
}

bool output_file_read(int fd, uint64_t *offset, output_visitor *visit, void *context)
{
    static char block[CHANNEL_EXPECT_MAX];
    ssize_t got = pread(fd, block, sizeof block, (off_t)*offset);
    size_t used = got > 0 ? output_visit_records(block, (size_t)got, visit, context) : 0;

    *offset += used;
    return used > 0;
}
