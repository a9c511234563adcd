#include "launcher/record/receipts.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static json_t *read_list(const struct job_record *record)
{
    struct error ignored;
    json_t *list = job_record_read(record, JOB_RECORD_RECEIPTS, &ignored);

    return list ? list : json_array();
}

static json_t *name_files(unsigned site, const struct receipt *receipt)
{
    json_t *files = ENCODE(receipt, receipt);

    json_object_del(files, "fingerprint");
    json_object_set_new(files, "site", json_integer(site));
    return files;
}

void receipts_add(const struct job_record *record, unsigned site, const struct receipt *receipt,
                  const char *target)
{
    json_t *list = read_list(record), *files = name_files(site, receipt);
    char *real = realpath(target, nullptr);
    struct error ignored;

    for (size_t i = json_array_size(list); i--;)
        if (json_equal(files, json_object_get(json_array_get(list, i), "files")))
            json_array_remove(list, i);
    json_array_append_new(list, json_pack("{so ss so}", "files", files, "fingerprint",
                                          receipt->fingerprint, "target", json_bytes(real)));
    job_record_write(record, JOB_RECORD_RECEIPTS, list, &ignored);
    json_decref(list);
    free(real);
}

/* A folder that is no longer there was moved or removed by its owner, who has had the files. */
static bool is_on_disk(const char *folder)
{
    int fd = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (fd < 0)
        return folder && errno == ENOENT;
    bool is_synced = syncfs(fd) == 0;
    close(fd);
    return is_synced;
}

void receipts_recall(const struct job_record *record, unsigned site, struct removal *removal)
{
    json_t *list = read_list(record);

    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i), *files = json_object_get(entry, "files");
        char *target = json_get_bytes(entry, "target");
        struct receipt receipt;
        struct error ignored;
        json_object_set(files, "fingerprint", json_object_get(entry, "fingerprint"));
        if (json_get_integer(files, "site") == site && is_on_disk(target)
            && DECODE(receipt, files, &receipt, &ignored) == 0)
            *ARRAY_APPEND(removal->receipts, removal->receipt_count) = receipt;
        free(target);
    }
    json_decref(list);
}
