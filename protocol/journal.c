#include "protocol/journal.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JOURNAL_LIMIT = 1 << 30, RESERVE_SIZE = 16 << 10 };

int journal_open(const char *folder, struct error *err)
{
    char *path = path_join(folder, JOURNAL_FILE);
    int journal = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (journal < 0)
        error_format(err, "cannot open %s: %m", path);
    free(path);
    return journal;
}

void journal_reserve(int journal)
{
    fallocate(journal, FALLOC_FL_KEEP_SIZE, 0, RESERVE_SIZE);
}

int journal_append(int journal, unsigned origin, const char *text, size_t size)
{
    /* The newline comes first, so a line that was cut short never spoils the next. */
    char *line = xasprintf("\n%u %.*s", origin, (int)size, text);
    int result = file_write_all(journal, line, strlen(line));

    free(line);
    return result;
}

void journal_replay(int journal,
                    void (*visit)(void *context, unsigned origin, const char *text, size_t size),
                    void *context)
{
    struct error ignored;
    char *all = lseek(journal, 0, SEEK_SET) == 0
                    ? file_read_fd(journal, JOURNAL_LIMIT, nullptr, &ignored)
                    : nullptr;

    for (char *rest = all, *line; (line = strsep(&rest, "\n"));) {
        char *text;
        unsigned long origin = strtoul(line, &text, 10);
        json_t *event = json_loads(text, 0, nullptr);
        if (event)
            visit(context, (unsigned)origin, text + 1, strlen(text + 1));
        json_decref(event);
    }
    free(all);
}
