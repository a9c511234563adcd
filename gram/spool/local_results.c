#include "gram/spool/local_results.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/units.h"
#include "gram/spool/site_record.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The list has "host"; "files", by position, each with "path" and "inode"; and "missed", the time
 * at which another host first failed to find one. */

static json_t *name_this_host(void)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, sizeof name - 1);
    return json_text(name);
}

static int write_list(const char *folder, const json_t *list)
{
    char *path = path_join(folder, RECORD_LOCAL_RESULTS_FILE);
    struct error ignored;
    int result = json_write_file(path, list, S_IRUSR | S_IWUSR, &ignored);

    free(path);
    return result;
}

/* nullptr if there is none, or it was made on this host. */
static json_t *read_others_list(const char *folder)
{
    char *path = path_join(folder, RECORD_LOCAL_RESULTS_FILE);
    struct error ignored;
    struct stat status;
    json_t *list = file_stat_fresh(path, &status) == 0 ? json_read_file(path, &ignored) : nullptr;
    json_t *host = name_this_host();

    if (json_equal(host, json_object_get(list, "host"))) {
        json_decref(list);
        list = nullptr;
    }
    json_decref(host);
    free(path);
    return list;
}

static bool look_up(const json_t *name, struct stat *status)
{
    char *path = json_bytes_value(name);

    if (!path)
        return false;
    file_refresh(path);
    bool found = stat(path, status) == 0;
    free(path);
    return found;
}

void local_results_note(const char *folder, json_t *paths)
{
    struct stat spool, status;
    const char *position;
    json_t *path;

    if (!json_object_size(paths) || stat(folder, &spool) < 0)
        return;
    json_t *files = json_object();
    json_object_foreach (paths, position, path)
        if (look_up(path, &status) && status.st_dev != spool.st_dev)
            json_object_set_new(
                files, position,
                json_pack("{sO sI}", "path", path, "inode", (json_int_t)status.st_ino));
    json_t *list = json_pack("{so so}", "host", name_this_host(), "files", files);
    if (json_object_size(files))
        write_list(folder, list);
    json_decref(list);
}

void local_results_forget(const char *folder)
{
    char *path = path_join(folder, RECORD_LOCAL_RESULTS_FILE);

    unlink(path);
    free(path);
}

/* Hosts agree on the inode numbers of a file system that they share, so a different number means a
 * different file of the same name. */
static int check_file(const json_t *list, const json_t *file, struct error *err)
{
    struct stat status;

    if (!file
        || (look_up(json_object_get(file, "path"), &status)
            && (json_int_t)status.st_ino == json_integer_value(json_object_get(file, "inode"))))
        return 0;
    char *path = json_get_bytes(file, "path");
    error_format(
        err,
        "%s is on the login node %s, and this one cannot see it; have ssh go to that node, "
        "and use gridfetch",
        path, json_get_string(list, "host"));
    free(path);
    return -1;
}

int local_results_check(const char *folder, const char *position, struct error *err)
{
    json_t *list = read_others_list(folder);
    int result = check_file(list, json_object_get(json_object_get(list, "files"), position), err);

    json_decref(list);
    return result;
}

int local_results_await_host(const char *folder, double seconds, struct error *err)
{
    json_t *list = read_others_list(folder), *file;
    const char *position;
    bool is_missing = false;

    json_object_foreach (json_object_get(list, "files"), position, file)
        is_missing = is_missing || check_file(list, file, err) < 0;
    if (is_missing && !json_object_get(list, "missed")) {
        json_object_set_new(list, "missed", json_integer(time(nullptr)));
        is_missing = write_list(folder, list) == 0;
    }
    bool must_wait =
        is_missing && (double)labs(time(nullptr) - json_get_integer(list, "missed")) <= seconds;
    json_decref(list);
    return must_wait ? -1 : 0;
}
