#include "proxy/key_file.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { KEY_FILE_MAX = 1 << 20 };

SCHEMA(host_files, FIELD(host_files, certificate_path), FIELD(host_files, key_path),
       OPTIONAL(host_files, certificate), OPTIONAL(host_files, key));

static int check_private(int fd, struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_set(err, "%m");
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is not a plain file; name the file that holds the key");
    if (status.st_uid != geteuid())
        return error_set(err, "it belongs to another account (uid %u); use a file of your own",
                         (unsigned)status.st_uid);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return error_set(err, "its mode, %04o, opens it to other accounts; run chmod 600 on it",
                         (unsigned)status.st_mode & ALLPERMS);
    return 0;
}

char *key_file_read(const char *path, size_t *size, struct error *err)
{
    /* Anyone can leave a FIFO in /tmp, and opening one would wait for ever. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0) {
        error_format(err, "%m");
        return nullptr;
    }
    char *data = check_private(fd, err) == 0 ? file_read_fd(fd, KEY_FILE_MAX, size, err) : nullptr;
    close(fd);
    return data;
}

char *key_file_read_text(const char *path, struct error *err)
{
    size_t size;
    char *text = key_file_read(path, &size, err);

    if (text && file_clean_text(text, size, err) < 0) {
        explicit_bzero(text, size);
        free(text);
        return nullptr;
    }
    return text;
}

int host_files_read(struct host_files *files, const char *certificate_path, const char *key_path,
                    struct error *err)
{
    *files = (struct host_files){xstrdup(certificate_path), xstrdup(key_path), nullptr, nullptr};
    if (!(files->certificate = file_read_text(certificate_path, KEY_FILE_MAX, err)))
        return -1;
    files->key = key_file_read_text(key_path, err);
    return files->key ? 0 : error_prefix(err, "cannot use key %s", key_path);
}

void host_files_clear(struct host_files *files)
{
    secret_free(files->certificate); /* the key may be in the same file */
    secret_free(files->key);
    files->certificate = files->key = nullptr;
    CLEAR(host_files, files);
}

struct host_files *host_files_audit(struct audit *audit, struct host_files *files,
                                    const char *certificate_path, const char *key_path)
{
    struct error err;

    if (host_files_read(files, certificate_path, key_path, &err) == 0)
        return files;
    audit_report(audit, PROBLEM, files->certificate ? key_path : certificate_path, 0, "%s",
                 err.text);
    return nullptr;
}
