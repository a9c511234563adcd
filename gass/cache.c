#include "gass/cache.h"

#include "common/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool cache_link(const char *folder, const struct digest *digest, uint64_t size, const char *path)
{
    char *entry = path_join(folder, digest->text);
    struct stat status;
    bool found =
        stat(entry, &status) == 0 && (uint64_t)status.st_size == size && link(entry, path) == 0;

    free(entry);
    return found;
}

void cache_add(const char *folder, const struct digest *digest, const char *path)
{
    char *entry = path_join(folder, digest->text);
    struct error ignored;

    /* An entry that is there now is one that cache_link() found wanting, or a twin. */
    if (folder_create(folder, S_IRWXU, &ignored) == 0) {
        unlink(entry);
        (void)!link(path, entry);
    }
    free(entry);
}
