#include "launcher/site/ssh_refusals.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* By default fail2ban bans at five failures in ten minutes. */
enum { REFUSALS_MAX = 3, PAUSE_SECONDS = 600 };

/* The file's size is the count of refusals, and its modification time is that of the last. */
static char *path_of_count(const struct contact *contact)
{
    char *name = xasprintf("refused.%s@%s:%d", contact->user ? contact->user : "", contact->host,
                           contact->port);

    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    char *path = path_in_state(name);
    free(name);
    return path;
}

void ssh_refusals_add(const struct contact *contact)
{
    char *path = path_of_count(contact);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0) {
        file_write_all(fd, "\n", 1);
        close(fd);
    }
    free(path);
}

void ssh_refusals_clear(const struct contact *contact)
{
    char *path = path_of_count(contact);

    unlink(path);
    free(path);
}

double ssh_refusals_pause(const struct contact *contact)
{
    char *path = path_of_count(contact);
    struct stat status;
    double left = stat(path, &status) == 0 && status.st_size >= REFUSALS_MAX
                      ? (double)status.st_mtime + PAUSE_SECONDS - time_now()
                      : 0;

    free(path);
    return left > 0 ? left : 0;
}
