/* A record is a line of JSON for each job. When its file is full, that replaces the older file. */
#include "gram/root/history.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { FULL_SIZE = 1 << 20 };
static const char NEWER[] = "ended", OLDER[] = "ended.old";

/* Several monitors may find the file full. The first moves it, and the others see that it has. */
static void rotate_if_full(int fd, const char *path, const char *older)
{
    struct stat ours, named;

    if (fstat(fd, &ours) < 0 || ours.st_size < FULL_SIZE)
        return;
    flock(fd, LOCK_EX);
    if (stat(path, &named) == 0 && named.st_ino == ours.st_ino)
        (void)rename(path, older);
}

void history_add(const struct agent_config *config, const struct quota_entry *entry,
                 uint32_t status)
{
    struct quota_entry ended = *entry;

    ended.ended = time_now();
    ended.status = status;
    json_t *json = quota_entry_to_json(&ended);
    /* The line break comes first, so that a line which was cut short spoils no other. */
    char *text = json_print(json), *line = xasprintf("\n%s", text);
    char *path = quota_account_path(config, entry->account, NEWER);
    char *older = quota_account_path(config, entry->account, OLDER);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0) {
        file_write_all(fd, line, strlen(line));
        rotate_if_full(fd, path, older);
        close(fd);
    }
    free(older);
    free(path);
    free(line);
    free(text);
    json_decref(json);
}

static void visit_file(const struct agent_config *config, const char *account, const char *name,
                       quota_visitor *visit, void *context)
{
    char *path = quota_account_path(config, account, name);
    struct error ignored;
    char *text = file_read(path, 16 * (size_t)FULL_SIZE, nullptr, &ignored), *rest = text;

    for (const char *line; (line = strsep(&rest, "\n"));) {
        json_t *json = json_loads(line, 0, nullptr);
        const struct quota_entry entry = quota_entry_from_json(json, account);
        if (json && entry.ended > time_now() - config->keep)
            visit(context, &entry, false);
        json_decref(json);
    }
    free(text);
    free(path);
}

int history_visit(const struct agent_config *config, quota_visitor *visit, void *context,
                  struct error *err)
{
    struct strv accounts = {};
    int result = quota_list_accounts(config, &accounts, err);

    for (size_t i = 0; i < accounts.count; i++) {
        visit_file(config, accounts.items[i], OLDER, visit, context);
        visit_file(config, accounts.items[i], NEWER, visit, context);
    }
    strv_clear(&accounts);
    return result;
}
