/* TLS records to and from a socket, many in each system call. */
#ifndef COMMON_IO_TLS_RECORDS_H
#define COMMON_IO_TLS_RECORDS_H

#include <openssl/ssl.h>
#include <time.h>

enum { TLS_RECORDS_BATCH = 128 << 10 };

/* All zeros is empty; release with free(bytes). */
struct tls_records {
    char *bytes; /* what is encrypted and waits to be written */
    size_t size, capacity, written;
    int socket;
    /* When what was read last reached this host, if the socket has SO_TIMESTAMPNS; else zero. */
    struct timespec arrival;
};

/* Have `tls` read ahead from the socket, and add all that it writes to `records`. */
void tls_records_attach(struct tls_records *records, SSL *tls, int socket);

/* Whether `tls` has read ahead, which an event loop cannot see. */
bool tls_records_are_unread(SSL *tls);

/* Write the pending records. Returns 1 if all are written, 0 if the socket took only some, or -1
 * with errno set. With `more`, the caller is about to write again, and TCP need not send a short
 * last packet. */
int tls_records_write(struct tls_records *records, int socket, bool more);

#endif
