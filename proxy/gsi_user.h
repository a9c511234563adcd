/* A user whose chain has been verified: see proxy/gsi.h. */
#ifndef PROXY_GSI_USER_H
#define PROXY_GSI_USER_H

#include <time.h>

struct gsi_user {
    char subject[1024]; /* the identity, as /O=.../CN=... */
    bool may_act;       /* false for a limited, independent or restricted proxy */
    time_t expiry;      /* the earliest in its chain, the CA's included */
};

#endif
