/* TLS 1.3 with a key that was made for one job. A caller says which job it wants, and in what role,
 * in its first message, so the agent can pass the connection on without taking part. */
#ifndef TRANSPORT_OVERLAY_PSK_H
#define TRANSPORT_OVERLAY_PSK_H

#include "common/util/job_name.h"

#include <openssl/ssl.h>

/* Keys are text: this many random bytes, in hexadecimal. */
enum { PSK_KEY_BYTES = 32, PSK_KEY_TEXT = 2 * PSK_KEY_BYTES + 1 };

enum psk_role {
    PSK_SITE = 's',
    PSK_LAUNCHER = 'l',
    PSK_WIDE = 'w',
    PSK_NODE = 'n',
    PSK_RANK = 'r'
};

struct psk_caller {
    char job[JOB_NAME_MAX]; /* the job's name at the called site */
    enum psk_role role;
    unsigned index; /* which site, node or rank; for a wide connection, its number */
};

/* A connection in the connect state. */
SSL *psk_call(const struct psk_caller *caller, const char *key);

/* The key that this caller must know, or nullptr to refuse it. */
typedef const char *psk_key_finder(void *context, const struct psk_caller *caller);

/* A connection in the accept state. */
SSL *psk_answer(psk_key_finder *find_key, void *context);

/* After the handshake: who called. nullptr if the handshake did not use the key, and then the
 * connection must be dropped. */
const struct psk_caller *psk_authenticated(SSL *connection);

enum psk_hello { PSK_HELLO_INCOMPLETE, PSK_HELLO_CALL, PSK_HELLO_OTHER };

/* Look at the first bytes of a connection. For a call, fill in `caller`, who is not yet proven. */
enum psk_hello psk_inspect_hello(const void *bytes, size_t size, struct psk_caller *caller);

/* Do OpenSSL's slow first-time work now, before a fork. */
void psk_prepare(void);

/* The same, and also the slow work of a first handshake, by making one with ourselves in memory. */
void psk_rehearse(void);

#endif
