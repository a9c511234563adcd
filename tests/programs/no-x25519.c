/* A library to preload. Like OpenSSL in FIPS mode, it refuses a list of groups that has X25519,
 * and a context that is given no list goes without that one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <openssl/ssl.h>
#include <string.h>

long SSL_CTX_ctrl(SSL_CTX *ctx, int cmd, long larg, void *parg)
{
    typeof(&SSL_CTX_ctrl) next = dlsym(RTLD_NEXT, "SSL_CTX_ctrl");

    if (cmd != SSL_CTRL_SET_GROUPS_LIST || !strstr(parg, "X25519"))
        return next(ctx, cmd, larg, parg);
    next(ctx, cmd, larg, "P-256:P-384:P-521");
    return 0;
}
