#include "common/io/tls_records.h"

#include "common/util/memory.h"

#include <string.h>
#include <sys/socket.h>

static int collect_record(BIO *collector, const char *record, int size)
{
    struct tls_records *records = BIO_get_data(collector);
    size_t needed = records->size + (size_t)size;

    if (needed > records->capacity) {
        records->capacity = 2 * needed;
        records->bytes = xreallocarray(records->bytes, records->capacity, 1);
    }
    memcpy(records->bytes + records->size, record, (size_t)size);
    records->size = needed;
    return size;
}

static long control_collector(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

/* A memory BIO would do, but it wipes its whole buffer after every batch. */
static BIO *create_collector(struct tls_records *records)
{
    static BIO_METHOD *method;

    if (!method) {
        method = xcheck(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "records"));
        BIO_meth_set_write(method, collect_record);
        BIO_meth_set_ctrl(method, control_collector);
    }
    BIO *collector = xcheck(BIO_new(method));
    BIO_set_data(collector, records);
    BIO_set_init(collector, 1);
    return collector;
}

/* OpenSSL's own read-ahead moves all that it holds to the front before each record. */
static BIO *create_reader(int fd)
{
    BIO *buffer = xcheck(BIO_new(BIO_f_buffer()));

    BIO_set_read_buffer_size(buffer, TLS_RECORDS_BATCH);
    return BIO_push(buffer, xcheck(BIO_new_socket(fd, BIO_NOCLOSE)));
}

void tls_records_attach(struct tls_records *records, SSL *tls, int socket)
{
    SSL_set_bio(tls, create_reader(socket), create_collector(records));
}

bool tls_records_are_unread(SSL *tls)
{
    return SSL_pending(tls) || BIO_pending(SSL_get_rbio(tls));
}

int tls_records_write(struct tls_records *records, int socket, bool more)
{
    size_t left = records->size - records->written;
    ssize_t wrote =
        left ? send(socket, records->bytes + records->written, left, more ? MSG_MORE : 0) : 0;

    if (wrote < 0)
        return -1;
    records->written += (size_t)wrote;
    if (records->written < records->size)
        return 0;
    records->size = records->written = 0;
    return 1;
}
