#include "gass/install/software.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { HASH_DIGITS = 16, SCRIPT_LIMIT = 1 << 20 };
enum { DAY_SECONDS = 24 * 3600, UNUSED_SECONDS = 30 * DAY_SECONDS };

/* The path by which the tree's scripts name it, which may lead through links. To free. */
static char *find_origin(const char *folder)
{
    char *bin = path_join(folder, "bin"), *origin = nullptr;
    struct strv names = {};

    folder_list(bin, &names);
    for (size_t i = 0; !origin && i < names.count; i++) {
        char *path = path_join(bin, names.items[i]), line[PATH_MAX] = "";
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && read(fd, line, sizeof line - 1) > 0 && strncmp(line, "#!/", 3) == 0) {
            line[strcspn(line, " \n")] = '\0';
            char *its_bin = path_parent(line + strlen("#!"));
            origin = file_is_same(its_bin, bin) ? path_parent(its_bin) : nullptr;
            free(its_bin);
        }
        if (fd >= 0)
            close(fd);
        free(path);
    }
    strv_clear(&names);
    free(bin);
    return origin ? origin : xstrdup(folder);
}

char *software_make_key(const char *path, const json_t *filter, struct error *err)
{
    char *folder = realpath(path, nullptr), *key = nullptr;
    struct archive *archive =
        archive_open(folder ? folder : path, (struct baseline){.filter = filter}, err);
    int scanned = archive && folder ? 0 : -1;

    while (scanned == 0)
        scanned = archive_scan(archive, err);
    if (scanned > 0 && !archive_is_folder(archive)) {
        error_format(err, "%s is not a folder", path);
    } else if (scanned > 0) {
        char *origin = find_origin(folder);
        key = xasprintf("%016" PRIx64 "%s", archive_fingerprint(archive), origin);
        free(origin);
    }
    archive_destroy(archive);
    free(folder);
    return key;
}

static bool starts_with_hash(const char *text)
{
    return strspn(text, "0123456789abcdef") == HASH_DIGITS;
}

char *software_find(const char *store, const char *key, bool *is_there, struct error *err)
{
    if (!key || !starts_with_hash(key) || key[HASH_DIGITS] != '/') {
        error_format(err, "the job's software has no valid key");
        return nullptr;
    }
    char *place = xasprintf("%s/%.*s", store, HASH_DIGITS, key);
    file_refresh(place);
    *is_there = utimensat(AT_FDCWD, place, nullptr, 0) == 0;
    return place;
}

/* `text` with every `from` that is a whole path, or starts one, replaced by `to`. To free. */
static char *replace_prefix(const char *text, const char *from, const char *to)
{
    char *result = nullptr;
    size_t size, length = strlen(from);
    FILE *out = xcheck(open_memstream(&result, &size));

    for (const char *found; (found = strstr(text, from)); text = found + length) {
        fwrite(text, 1, (size_t)(found - text), out);
        fputs(strchr("/\"' :;\n", found[length]) ? to : from, out);
    }
    fputs(text, out);
    fclose(out);
    return result;
}

/* Scripts name their interpreter, and often more, by the tree's first path. */
static int relocate_script(const char *path, const char *origin, const char *place,
                           struct error *err)
{
    struct stat status;
    size_t size;
    int result = 0;

    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > SCRIPT_LIMIT)
        return 0;
    char *text = file_read(path, SCRIPT_LIMIT, &size, err);
    if (text && strncmp(text, "#!", 2) == 0 && strlen(text) == size && strstr(text, origin)) {
        char *moved = replace_prefix(text, origin, place);
        result = file_replace(path, moved, strlen(moved), status.st_mode & ACCESSPERMS, err);
        free(moved);
    }
    free(text);
    return result;
}

static int relocate(const char *tree, const char *origin, const char *place, struct error *err)
{
    char *bin = path_join(tree, "bin");
    struct strv names = {};
    int result = 0;

    folder_list(bin, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        char *path = path_join(bin, names.items[i]);
        result = relocate_script(path, origin, place, err);
        free(path);
    }
    strv_clear(&names);
    free(bin);
    return result;
}

/* A tree loses its name first, so that no job finds half of it. One that has more to its name is
 * such a one, or never arrived whole. */
static void remove_unused(const char *store)
{
    struct strv names = {};
    struct stat status;

    folder_list(store, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        char *tree = path_join(store, name), *doomed = xasprintf("%s.old", tree);
        if (starts_with_hash(name) && file_lstat_fresh(tree, &status) == 0
            && time(nullptr) - status.st_ctime > (name[HASH_DIGITS] ? DAY_SECONDS : UNUSED_SECONDS)
            && rename(tree, doomed) == 0)
            file_remove_tree(doomed);
        free(doomed);
        free(tree);
    }
    strv_clear(&names);
}

int software_adopt(const char *arrival, const char *place, const char *key, struct error *err)
{
    char *store = path_parent(place);
    int result = relocate(arrival, key + HASH_DIGITS, place, err);

    /* If another job was quicker, its copy is as good. */
    if (result == 0 && rename(arrival, place) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        result = error_set(err, "cannot move the job's software to %s: %m", place);
    file_remove_tree(arrival);
    remove_unused(store);
    free(store);
    return result;
}

static void put_first(struct strv *environment, const char *name, const char *place,
                      const char *folder)
{
    const char *old = strv_get(environment, name);
    char *list = xasprintf("%s/%s%s%s", place, folder, old && *old ? ":" : "", old ? old : "");

    strv_set(environment, name, list);
    free(list);
}

void software_enter(const char *place, bool lends_libraries, struct strv *environment)
{
    /* These hold the path that they were installed at, unless they are told another. */
    static const char *const prefixes[][2] = {{"conda-meta", "CONDA_PREFIX"},
                                              {"share/openmpi", "OPAL_PREFIX"},
                                              {"share/pmix", "PMIX_PREFIX"}};

    put_first(environment, "PATH", place, "bin");
    if (lends_libraries)
        put_first(environment, "LD_LIBRARY_PATH", place, "lib");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char *sign = path_join(place, prefixes[i][0]);
        if (access(sign, F_OK) == 0)
            strv_set(environment, prefixes[i][1], place);
        free(sign);
    }
}
