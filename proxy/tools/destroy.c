/* gridproxy destroy */
#include "proxy/tools/gridproxy.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "proxy/pem.h"
#include "proxy/places.h"
#include "proxy/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct option_spec options[] = {
    {.name = "default", .help = "your current proxy (the default without FILE)"},
    {.name = "all", .help = "that, and every other proxy of yours in /tmp"},
    {.name = "dryrun", .help = "only print what would be destroyed"},
    {.name = "debug", .help = "name each file as it is destroyed"},
    {},
};

/* A slip of the hand must not cost the user a long-lived key, or any other file. */
static int check_is_proxy(int fd, size_t *size, struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "it is not a plain file; name the proxy's own file");
    char *text = file_read_fd(fd, PEM_MAX_FILE, size, err);
    if (!text)
        return -1;
    STACK_OF(X509) *certificates = pem_read_certificates(text, err);
    bool is_proxy = certificates && proxy_kind_of(sk_X509_value(certificates, 0)) != PROXY_NONE;
    pem_free_certificates(certificates);
    secret_free(text);
    if (is_proxy || *size == 0)
        return 0;
    return error_set(err, "it is not a proxy; if you mean to remove it, use rm");
}

static int wipe(int fd, size_t size, const char *path, struct error *err)
{
    char *zeros = xcalloc(size + 1, 1);
    bool wiped = lseek(fd, 0, SEEK_SET) == 0 && file_write_all(fd, zeros, size) == 0
                 && fdatasync(fd) == 0 && unlink(path) == 0;

    free(zeros);
    return wiped ? 0 : error_set(err, "%m");
}

static int destroy(const struct invocation *call, const char *path, struct error *err)
{
    int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, fd = open(path, O_RDONLY | flags);
    size_t size = 0;

    if (fd < 0 && errno == ELOOP)
        return error_set(err, "it is a link; name the proxy's own file");
    if (fd < 0)
        return error_set(err, "%m");
    int result = check_is_proxy(fd, &size, err);
    if (result == 0 && option_value(call, "dryrun")) {
        printf("Would remove %s\n", path);
    } else if (result == 0) {
        /* Reopen the very file that was checked. Its mode may be 0400. */
        char *same = xasprintf("/proc/self/fd/%d", fd);
        int writable = fchmod(fd, 0600) == 0 ? open(same, O_WRONLY | O_CLOEXEC) : -1;
        result = writable < 0 ? error_set(err, "%m") : wipe(writable, size, path, err);
        if (writable >= 0)
            close(writable);
        free(same);
    }
    close(fd);
    return result;
}

static void add_once(struct strv *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], path) == 0)
            return;
    strv_add(paths, path);
}

static void add_if_ours(struct strv *paths, const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid())
        add_once(paths, path);
}

static void choose_files(const struct invocation *call, struct strv *paths)
{
    char *current = place_of_proxy(), *usual = place_of_default_proxy();
    glob_t delegated;

    for (int i = 0; i < call->operand_count; i++)
        add_once(paths, call->operands[i]);
    if (option_value(call, "all")) {
        add_if_ours(paths, current);
        add_if_ours(paths, usual);
        /* Where Globus services leave the proxies that were delegated to them. */
        if (glob("/tmp/x509up_p*", 0, nullptr, &delegated) == 0)
            for (size_t i = 0; i < delegated.gl_pathc; i++)
                add_if_ours(paths, delegated.gl_pathv[i]);
        globfree(&delegated);
    } else if (option_value(call, "default") || call->operand_count == 0) {
        add_once(paths, current);
    }
    free(usual);
    free(current);
}

static int run(const struct invocation *call, struct error *err)
{
    struct strv paths = {};
    int status = EXIT_SUCCESS;

    choose_files(call, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (option_value(call, "debug"))
            log_line("destroying %s", paths.items[i]);
        if (destroy(call, paths.items[i], err) < 0) {
            log_line("cannot destroy %s: %s", paths.items[i], err->text);
            status = EXIT_FAILURE;
        }
    }
    strv_clear(&paths);
    return status;
}

const struct subcommand destroy_command = {
    .name = "destroy",
    .operands = "[FILE...]",
    .summary = "Overwrite proxies and remove them.",
    .max_operands = INT_MAX,
    .options = options,
    .run = run,
};
