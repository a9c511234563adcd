#include "launcher/site/sign_on.h"

#include "proxy/gsi.h"

int sign_on_load(struct sign_on *sign_on, struct error *err)
{
    sign_on->credential = credential_load_proxy(nullptr, err);
    if (sign_on->credential)
        sign_on->tls = gsi_client_context(sign_on->credential, nullptr, err);
    return sign_on->tls ? 0 : -1;
}

void sign_on_clear(struct sign_on *sign_on)
{
    SSL_CTX_free(sign_on->tls);
    credential_destroy(sign_on->credential);
    sign_on->tls = nullptr;
    sign_on->credential = nullptr;
}
