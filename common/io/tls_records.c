#include "common/io/tls_records.h"

#include "common/util/memory.h"

#include <errno.h>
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

static int read_socket(BIO *bio, char *into, int room)
{
    struct tls_records *records = BIO_get_data(bio);
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof records->arrival)];
    struct msghdr message = {.msg_iov = &(struct iovec){into, (size_t)room},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(records->socket, &message, 0);

    BIO_clear_retry_flags(bio);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_read(bio);
    if (got == 0)
        BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
    if (got <= 0)
        return (int)got;
    const struct cmsghdr *stamp = CMSG_FIRSTHDR(&message);
    records->arrival = (struct timespec){};
    if (stamp && stamp->cmsg_type == SCM_TIMESTAMPNS)
        memcpy(&records->arrival, CMSG_DATA(stamp), sizeof records->arrival);
    return (int)got;
}

static long control_bio(BIO *bio, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH
           || (command == BIO_CTRL_EOF && BIO_test_flags(bio, BIO_FLAGS_IN_EOF));
}

/* OpenSSL's memory BIO wipes its whole buffer after every batch, and its socket BIO drops the
 * times of arrival. */
static BIO *create_bio(struct tls_records *records)
{
    static BIO_METHOD *method;

    if (!method) {
        method = xcheck(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "records"));
        BIO_meth_set_read(method, read_socket);
        BIO_meth_set_write(method, collect_record);
        BIO_meth_set_ctrl(method, control_bio);
    }
    BIO *bio = xcheck(BIO_new(method));
    BIO_set_data(bio, records);
    BIO_set_init(bio, 1);
    return bio;
}

/* OpenSSL's own read-ahead moves all that it holds to the front before each record. */
static BIO *create_reader(struct tls_records *records)
{
    BIO *buffer = xcheck(BIO_new(BIO_f_buffer()));

    BIO_set_read_buffer_size(buffer, TLS_RECORDS_BATCH);
    return BIO_push(buffer, create_bio(records));
}

void tls_records_attach(struct tls_records *records, SSL *tls, int socket)
{
    records->socket = socket;
    SSL_set_bio(tls, create_reader(records), create_bio(records));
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
