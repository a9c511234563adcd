#include "gass/install/runtime.h"

#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/own_program.h"
#include "common/util/process.h"
#include "common/util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A folder's time of modification is that of its last use, to within an hour. */
enum { MARK_EVERY_SECONDS = 3600, UNUSED_SECONDS = 24 * MARK_EVERY_SECONDS };

char *runtime_name(bool with_urls, struct error *err)
{
    enum { HASH_FILE_LIMIT = 4096 };
    size_t size;
    char *path = path_of_component("runtime.sha256", err);
    char *hashes = path ? file_read(path, HASH_FILE_LIMIT, &size, err) : nullptr;
    /* So that sites get a security update of this host's OpenSSL too. */
    const char *openssl = OpenSSL_version(OPENSSL_BUILT_ON);

    free(path);
    if (!hashes)
        return nullptr;
    uint64_t hash =
        digest_mix(digest_mix(DIGEST_MIX_START, hashes, size), openssl, strlen(openssl));
    free(hashes);
    return xasprintf(RUNTIME_PREFIX PACKAGE_VERSION "-%016" PRIx64 "%s", hash,
                     with_urls ? "-urls" : "");
}

char *runtime_own_folder(void)
{
    char *folder = own_program_folder();

    if (folder && text_after(basename(folder), RUNTIME_PREFIX))
        return folder;
    free(folder);
    return nullptr;
}

void runtime_mark_used(void)
{
    char *folder = runtime_own_folder();
    struct stat status;

    /* Most logins then write nothing to the file server. */
    if (folder && stat(folder, &status) == 0
        && labs(time(nullptr) - status.st_mtime) > MARK_EVERY_SECONDS)
        utimensat(AT_FDCWD, folder, nullptr, 0);
    free(folder);
}

[[noreturn]] static void *mark_for_ever(void *folder)
{
    for (;;) {
        sleep(MARK_EVERY_SECONDS);
        utimensat(AT_FDCWD, folder, nullptr, 0);
    }
}

void runtime_keep_marking(void)
{
    char *folder = runtime_own_folder();
    pthread_t thread;

    if (folder && process_start_thread(&thread, mark_for_ever, folder) == 0)
        pthread_detach(thread);
    else
        free(folder);
}

/* It loses its name first, so that no login finds half of it. */
static void remove_runtime(const char *folder)
{
    char *doomed = xasprintf("%s.old", folder);

    if (rename(folder, doomed) == 0)
        file_remove_tree(doomed);
    free(doomed);
}

void runtime_remove_unused(void)
{
    char *own = runtime_own_folder();
    struct strv names = {};
    struct stat ours, status;

    /* Our own mark stands for the present, since the file server's clock made it too. */
    if (!own || stat(own, &ours) < 0) {
        free(own);
        return;
    }
    char *parent = path_parent(own);
    folder_list(parent, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = path_join(parent, names.items[i]);
        if (text_after(names.items[i], RUNTIME_PREFIX) && file_lstat_fresh(folder, &status) == 0
            && S_ISDIR(status.st_mode) && status.st_uid == ours.st_uid
            && ours.st_mtime - status.st_mtime > UNUSED_SECONDS)
            remove_runtime(folder);
        free(folder);
    }
    strv_clear(&names);
    free(parent);
    free(own);
}
