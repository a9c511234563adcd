#include "gass/digest.h"

#include "common/hex.h"
#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

EVP_MD_CTX *digest_start(void)
{
    EVP_MD_CTX *hasher = xcheck(EVP_MD_CTX_new());

    EVP_DigestInit_ex(hasher, EVP_sha256(), NULL);
    return hasher;
}

struct digest digest_finish(EVP_MD_CTX *hasher)
{
    unsigned char bytes[DIGEST_BYTES] = {0};
    struct digest digest;

    EVP_DigestFinal_ex(hasher, bytes, NULL);
    hex_encode(bytes, sizeof bytes, digest.text);
    return digest;
}

static int digest_fd(int fd, struct digest *digest, uint64_t *size)
{
    static char block[128 << 10];
    EVP_MD_CTX *hasher = digest_start();
    ssize_t got;

    for (*size = 0; (got = read(fd, block, sizeof block)) > 0; *size += (uint64_t)got)
        EVP_DigestUpdate(hasher, block, (size_t)got);
    int saved_errno = errno;
    *digest = digest_finish(hasher);
    EVP_MD_CTX_free(hasher);
    errno = saved_errno;
    return got < 0 ? -1 : 0;
}

int digest_file(const char *path, struct digest *digest, uint64_t *size, struct error *err)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), result = 0;
    struct stat status;

    if (fd < 0)
        return error_set(err, "cannot read %s: %m", path);
    if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) {
        errno = EINVAL;
        result = error_set(err, "cannot read %s: it is not a regular file", path);
    } else if (digest_fd(fd, digest, size) < 0) {
        result = error_set(err, "cannot read %s: %m", path);
    }
    close(fd);
    return result;
}
