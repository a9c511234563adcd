/* file-server http|ftp | https CERTIFICATE KEY CA-FOLDER: serves the current folder on a loopback
 * port, one client at a time, and logs each request. Over HTTP the query asks for a fault:
 *
 *   ?busy=N    answer 503 to the next N requests of this kind
 *   ?cut       hang up half way, unless a range is asked for
 *   ?cut-once  the same once, on a server that knows no ranges
 *   ?swap      hang up half way, and then replace the file with FILE.new
 *   ?to=URL    redirect
 *   ?never     announce a body and send none
 *
 * Over FTP, an upload into the folder "cut" is broken off after each 300,000 bytes, and one into
 * "cut-once" once, by a server that cannot append. */
#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int listen_on_loopback(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 16) < 0
        || getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        exit(1);
    *port = ntohs(address.sin_port);
    return listener;
}

static void copy(BIO *from, BIO *to, long size)
{
    char block[16384];

    for (int got; size > 0 && (got = BIO_read(from, block, size < 16384 ? size : 16384)) > 0;
         size -= got)
        BIO_write(to, block, got);
}

static bool read_line(BIO *client, char *line, size_t room)
{
    size_t used = 0;

    while (used + 1 < room && BIO_read(client, line + used, 1) == 1 && line[used] != '\n')
        used++;
    line[used && line[used - 1] == '\r' ? used - 1 : used] = '\0';
    return line[0];
}

static void answer(BIO *client, int status, long size, const char *header)
{
    BIO_printf(client, "HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %ld\r\n%s\r\n",
               status, size, header);
}

static void send_file(BIO *client, const char *path, const char *query, long from, long version)
{
    static bool has_cut;
    BIO *file = BIO_new_file(path, "r");
    struct stat status;
    char header[256], replacement[4200];

    if (!file || stat(path, &status) < 0) {
        answer(client, 404, 0, "");
        return;
    }
    bool once = strcmp(query, "cut-once") == 0;
    if (once || version != (long)status.st_ino)
        from = 0;
    snprintf(header, sizeof header, "ETag: \"%ld\"\r\nContent-Range: bytes %ld-%ld/%ld\r\n",
             (long)status.st_ino, from, (long)status.st_size - 1, (long)status.st_size);
    if (!from)
        strchr(header, '\n')[1] = '\0';
    answer(client, from ? 206 : 200, status.st_size - from, header);
    snprintf(replacement, sizeof replacement, "%s.new", path);
    bool cut = once ? !has_cut
                    : (strcmp(query, "cut") == 0 && !from)
                          || (strcmp(query, "swap") == 0 && rename(replacement, path) == 0);
    has_cut |= once;
    (void)BIO_seek(file, from);
    copy(file, client, cut ? status.st_size / 2 : status.st_size);
    BIO_free(file);
}

static void serve_http(BIO *client, SSL *tls)
{
    static int refused;
    char line[4096], method[16] = "", target[4096] = "", subject[1024] = "nobody";
    long size = 0, from = 0, version = 0;

    if (!read_line(client, line, sizeof line) || sscanf(line, "%15s /%4095s", method, target) != 2)
        return;
    while (read_line(client, line, sizeof line)) {
        sscanf(line, "Content-Length: %ld", &size);
        sscanf(line, "Range: bytes=%ld", &from);
        sscanf(line, "If-Range: \"%ld", &version);
        if (strncmp(line, "Expect:", 7) == 0)
            BIO_puts(client, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    if (tls && SSL_get0_peer_certificate(tls))
        X509_NAME_oneline(X509_get_subject_name(SSL_get0_peer_certificate(tls)), subject,
                          sizeof subject);
    printf("%s %s from byte %ld for %s\n", method, target, from, subject);
    char *query = target;
    const char *path = strsep(&query, "?");
    query = query ? query : "";
    bool busy = strncmp(query, "busy=", 5) == 0 && refused++ < atoi(query + 5);
    BIO *upload = strcmp(method, "PUT") == 0 && !busy ? BIO_new_file(path, "w") : nullptr;
    BIO *sink = BIO_new(BIO_s_null());
    copy(client, upload ? upload : sink, size);
    BIO_free(upload);
    BIO_free(sink);
    refused = busy ? refused : 0;
    snprintf(line, sizeof line, "Location: %s\r\n", strlen(query) > 3 ? query + 3 : "");
    if (busy)
        answer(client, 503, 0, "");
    else if (strncmp(query, "to=", 3) == 0)
        answer(client, 302, 0, line);
    else if (strcmp(method, "PUT") == 0)
        answer(client, upload ? 201 : 403, 0, "");
    else if (strcmp(query, "never") != 0)
        send_file(client, path, query, from, version);
    else
        for (answer(client, 200, 1, ""); read_line(client, line, sizeof line);)
            continue;
}

/* `mode` is fopen()'s. A transfer that reaches `limit` is broken off. */
static void transfer_by_ftp(BIO *client, int listener, const char *path, const char *mode,
                            long limit)
{
    BIO *file = BIO_new_file(path, mode);
    bool stores = *mode != 'r';

    BIO_puts(client, file ? "150 go on\r\n" : "550 no such file\r\n");
    if (file) {
        BIO *data = BIO_new_socket(accept(listener, nullptr, nullptr), BIO_CLOSE);
        copy(stores ? data : file, stores ? file : data, limit);
        bool broke = BIO_number_read(data) == (uint64_t)limit;
        BIO_free(data);
        BIO_free(file);
        BIO_puts(client, broke ? "426 broken\r\n" : "226 done\r\n");
    }
    close(listener);
}

static void serve_ftp(BIO *client)
{
    static int cuts;
    char line[4096], old_name[4096] = "", folder[4096] = "";
    int listener = -1, port;
    struct stat status;

    for (BIO_puts(client, "220 ready\r\n"); read_line(client, line, sizeof line);) {
        bool once = strcmp(folder, "cut-once") == 0;
        puts(line);
        if (strncmp(line, "USER", 4) == 0) {
            BIO_puts(client, "230 welcome\r\n");
        } else if (sscanf(line, "CWD %4095s", folder) == 1) {
            BIO_puts(client, "250 all folders are one\r\n");
        } else if (strcmp(line, "EPSV") == 0) {
            listener = listen_on_loopback(&port);
            BIO_printf(client, "229 passive (|||%d|)\r\n", port);
        } else if (strncmp(line, "SIZE ", 5) == 0 && stat(line + 5, &status) == 0) {
            BIO_printf(client, "213 %ld\r\n", (long)status.st_size);
        } else if (strncmp(line, "RETR ", 5) == 0) {
            transfer_by_ftp(client, listener, line + 5, "r", LONG_MAX);
        } else if (strncmp(line, "STOR ", 5) == 0 || (strncmp(line, "APPE ", 5) == 0 && !once)) {
            bool cut = once ? cuts++ == 0 : strcmp(folder, "cut") == 0;
            transfer_by_ftp(client, listener, line + 5, line[0] == 'S' ? "w" : "a",
                            cut ? 300000 : LONG_MAX);
        } else if (sscanf(line, "RNFR %4095[^\n]", old_name) == 1) {
            BIO_puts(client, "350 go on\r\n");
        } else if (strncmp(line, "RNTO ", 5) == 0) {
            BIO_puts(client, rename(old_name, line + 5) == 0 ? "250 done\r\n" : "550 no\r\n");
        } else {
            BIO_puts(client, strncmp(line, "TYPE", 4) == 0 ? "200 yes\r\n" : "502 unknown\r\n");
        }
    }
}

static SSL_CTX *make_context(char **files)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!SSL_CTX_use_certificate_chain_file(context, files[0])
        || !SSL_CTX_use_PrivateKey_file(context, files[1], SSL_FILETYPE_PEM)
        || !SSL_CTX_load_verify_dir(context, files[2]))
        exit(1);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_ALLOW_PROXY_CERTS);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

int main(int argc, char **argv)
{
    SSL_CTX *context = argc == 5 ? make_context(argv + 2) : nullptr;
    int port, listener = listen_on_loopback(&port);

    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    printf("listening on %s://127.0.0.1:%d\n", argv[1], port);
    for (int fd; (fd = accept(listener, nullptr, nullptr)) >= 0;) {
        BIO *client = BIO_new_socket(fd, BIO_CLOSE);
        SSL *tls = nullptr;
        if (context) {
            client = BIO_push(BIO_new_ssl(context, 0), client);
            BIO_get_ssl(client, &tls);
        }
        if (strcmp(argv[1], "ftp") == 0)
            serve_ftp(client);
        else
            serve_http(client, tls);
        BIO_free_all(client);
    }
    return 1;
}
