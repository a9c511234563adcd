#include "gass/url/curl_client.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/hex.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/compare.h"
#include "proxy/chain.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Pauses double, so this many tries in a row that get no further take about 8 seconds. */
enum { TRIES = 6, STALL_SECONDS = 60, CONNECT_SECONDS = 20, REDIRECTS = 10 };

struct curl_client {
    const struct url_settings *settings;
    client_watcher *watcher;
    CURL *curl;
    char reason[CURL_ERROR_SIZE];
    bool has_openssl; /* with another TLS library, libcurl would not let us check certificates */
    double watched_at;
    curl_off_t watched_bytes;
    json_t *stored; /* by URL, the path of what went there */

    /* The transfer at hand. */
    int fd, file_errno;
    curl_off_t size, furthest;
    bool has_tried;
    struct error distrust; /* why we refused a server's certificate, or empty */
    struct curl_slist *if_unchanged, *renaming;
};

static int watch(void *context, curl_off_t, curl_off_t down, curl_off_t, curl_off_t up)
{
    struct curl_client *client = context;

    if (time_monotonic() < client->watched_at + 0.5)
        return 0;
    bool moved = down + up != client->watched_bytes && down + up > 0;
    client->watched_at = time_monotonic();
    client->watched_bytes = down + up;
    return !client->watcher(moved);
}

static size_t write_body(char *data, size_t, size_t size, void *context)
{
    struct curl_client *client = context;

    if (file_write_all(client->fd, data, size) < 0) {
        client->file_errno = errno;
        return 0;
    }
    client->size += (curl_off_t)size;
    return size;
}

static size_t ignore_body(char *, size_t, size_t size, void *)
{
    return size;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

/* libcurl checks the host's name afterwards. */
static int verify_server(X509_STORE_CTX *store, void *context)
{
    struct curl_client *client = context;
    struct error err;

    if (chain_verify_url_host(X509_STORE_CTX_get0_cert(store), X509_STORE_CTX_get0_untrusted(store),
                              client->settings->trust, &err)
        == 0)
        return 1;
    client->distrust = err;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return 0;
}

/* Called for every new connection, and so after a redirection too. */
static CURLcode prepare_tls(CURL *, void *tls, void *client)
{
    SSL_CTX_set_cert_verify_callback(tls, verify_server, client);
    return CURLE_OK;
}

static void set_up(struct curl_client *client, const char *url)
{
    const struct url_settings *settings = client->settings;
    CURL *curl = client->curl;

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR,
                     client->has_openssl ? "https,http,ftp" : "http,ftp");
    /* What was asked for over TLS is never fetched or sent without it. */
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
                     has_scheme(url, "https:") ? "https" : "https,http");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gridrun/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->reason);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, client);
    /* Otherwise libcurl would decode a bundle of CAs that nothing consults. */
    curl_easy_setopt(curl, CURLOPT_CAINFO, nullptr);
    if (settings->proxy && *settings->proxy) {
        struct curl_blob proxy = {(char *)settings->proxy, strlen(settings->proxy), CURL_BLOB_COPY};
        curl_easy_setopt(curl, CURLOPT_SSLCERT_BLOB, &proxy);
        curl_easy_setopt(curl, CURLOPT_SSLKEY_BLOB, &proxy);
    }
    client->size = client->furthest = 0;
    client->file_errno = 0;
    client->has_tried = false;
    client->distrust.text[0] = '\0';
}

static long response_code(const struct curl_client *client)
{
    long code = 0;

    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static bool may_pass(const struct curl_client *client, const char *url, CURLcode result)
{
    long code = response_code(client);

    switch (result) {
    case CURLE_HTTP_RETURNED_ERROR:
        return code == 408 || code == 429 || code == 500 || (code >= 502 && code <= 504);
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return has_scheme(url, "ftp:") && code / 100 == 4;
    }
}

static int explain(const char *verb, const char *url, const char *why, struct error *err)
{
    struct error shown;

    urls_show(url, &shown);
    return error_set(err, "cannot %s %s: %s", verb, shown.text, why);
}

static int keep_trying(struct curl_client *client, const char *verb, const char *url,
                       CURLcode (*try)(struct curl_client *), struct error *err)
{
    struct backoff backoff = BACKOFF_RETRY(0.25, 4);
    CURLcode result;

    for (unsigned failures = 0; (result = try(client)) != CURLE_OK;) {
        failures = client->size > client->furthest ? 1 : failures + 1;
        client->furthest = client->size > client->furthest ? client->size : client->furthest;
        if (client->file_errno)
            return explain(verb, url, strerror(client->file_errno), err);
        if (client->distrust.text[0])
            return explain(verb, url, client->distrust.text, err);
        if (failures == TRIES || !may_pass(client, url, result) || !client->watcher(false))
            return explain(verb, url,
                           client->reason[0] ? client->reason : curl_easy_strerror(result), err);
        if (failures == 1)
            backoff_reset(&backoff);
        backoff_sleep(&backoff);
    }
    /* libcurl counts a redirection without a Location as a success. */
    if (!has_scheme(url, "ftp:") && response_code(client) / 100 != 2)
        return explain(verb, url, "the server's answer was neither the file nor an error", err);
    return 0;
}

/* Prepare an If-Range header for resuming. A server whose file has changed then sends all of it,
 * which libcurl calls a range error. */
static void note_version(struct curl_client *client)
{
    struct curl_header *header;

    if ((curl_easy_header(client->curl, "ETag", 0, CURLH_HEADER, -1, &header) != CURLHE_OK
         || header->value[0] != '"')
        && curl_easy_header(client->curl, "Last-Modified", 0, CURLH_HEADER, -1, &header)
               != CURLHE_OK)
        return;
    char *line = xasprintf("If-Range: %s", header->value);
    client->if_unchanged = curl_slist_append(nullptr, line);
    free(line);
}

static void forget_version(struct curl_client *client)
{
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, (struct curl_slist *)nullptr);
    curl_slist_free_all(client->if_unchanged);
    client->if_unchanged = nullptr;
}

static CURLcode try_fetching(struct curl_client *client)
{
    if (client->size) {
        curl_easy_setopt(client->curl, CURLOPT_RESUME_FROM_LARGE, client->size);
        curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, client->if_unchanged);
        CURLcode result = curl_easy_perform(client->curl);
        if (result != CURLE_RANGE_ERROR && result != CURLE_FTP_COULDNT_USE_REST
            && response_code(client) != 416 && response_code(client) != 200)
            return result;
        if (ftruncate(client->fd, 0) < 0)
            return CURLE_WRITE_ERROR;
        client->size = 0;
    }
    forget_version(client);
    curl_easy_setopt(client->curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)0);
    CURLcode result = curl_easy_perform(client->curl);
    if (client->size)
        note_version(client);
    return result;
}

int client_fetch(struct curl_client *client, const char *url, const char *hidden, const char *path,
                 struct error *err)
{
    const struct timespec times[] = {{client->settings->stamp, 0}, {client->settings->stamp, 0}};

    client->fd = open(hidden, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    if (client->fd < 0)
        return error_set(err, "cannot write %s: %m", path);
    set_up(client, url);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, write_body);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, client);
    int result = keep_trying(client, "fetch", url, try_fetching, err);
    forget_version(client);
    futimens(client->fd, times);
    if (close(client->fd) < 0 ? result == 0 : result == 0 && rename(hidden, path) < 0)
        result = error_set(err, "cannot write %s: %m", path);
    if (result < 0)
        unlink(hidden);
    return result;
}

static size_t read_body(char *into, size_t, size_t room, void *context)
{
    struct curl_client *client = context;
    ssize_t got = read(client->fd, into, room);

    if (got >= 0)
        return (size_t)got;
    client->file_errno = errno;
    return CURL_READFUNC_ABORT;
}

/* libcurl seeks forward to where the server's copy ends, which is how far the upload has got. */
static int seek_body(void *context, curl_off_t offset, int origin)
{
    struct curl_client *client = context;

    client->size = lseek(client->fd, offset, origin);
    return client->size < 0 ? CURL_SEEKFUNC_FAIL : CURL_SEEKFUNC_OK;
}

/* Resume only an FTP upload to our own hidden name: only there is the partial file surely ours.
 * HTTP has no way to add to a file. */
static CURLcode perform_upload(struct curl_client *client)
{
    CURL *curl = client->curl;

    if (client->renaming && client->has_tried) {
        seek_body(client, 0, SEEK_SET);
        curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)-1); /* from where it ends */
        CURLcode result = curl_easy_perform(curl);
        if (result == CURLE_OK || response_code(client) / 100 != 5)
            return result;
    }
    seek_body(client, 0, SEEK_SET);
    curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)0);
    return curl_easy_perform(curl);
}

static CURLcode try_storing(struct curl_client *client)
{
    CURLcode result = perform_upload(client);
    char *method = nullptr;

    client->has_tried = true;
    curl_easy_getinfo(client->curl, CURLINFO_EFFECTIVE_METHOD, &method);
    if (result != CURLE_OK || !method || strcmp(method, "GET") != 0)
        return result;
    snprintf(client->reason, sizeof client->reason, "the server sent us to a page instead");
    return CURLE_UPLOAD_FAILED;
}

/* FTP writes a file in place, so it is sent under a hidden name and then renamed. Returns the
 * rename commands; or nullptr, with nothing changed, if the URL is not FTP or its name cannot go in
 * a command. */
static struct curl_slist *store_under_hidden_name(struct curl_client *client, const char *url)
{
    const char *name = strrchr(url, '/') + 1;
    char *plain =
        has_scheme(url, "ftp:") ? curl_easy_unescape(client->curl, name, 0, nullptr) : nullptr;
    struct curl_slist *commands = nullptr;
    char random[17];

    if (plain && *plain && !strpbrk(plain, "\r\n")) {
        hex_random(sizeof random / 2, random);
        char *hidden =
            xasprintf("%.*s" ARCHIVE_PRIVATE_PREFIX "%s", (int)(name - url), url, random);
        char *from = xasprintf("RNFR " ARCHIVE_PRIVATE_PREFIX "%s", random);
        char *to = xasprintf("RNTO %s", plain);
        commands = curl_slist_append(curl_slist_append(nullptr, from), to);
        curl_easy_setopt(client->curl, CURLOPT_URL, hidden);
        curl_easy_setopt(client->curl, CURLOPT_POSTQUOTE, commands);
        free(hidden);
        free(from);
        free(to);
    }
    curl_free(plain);
    return commands;
}

static int store_file(struct curl_client *client, const char *url, const char *path,
                      struct error *err)
{
    struct stat status;

    client->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (client->fd < 0)
        return error_set(err, "cannot read %s: %m", path);
    fstat(client->fd, &status);
    set_up(client, url);
    curl_easy_setopt(client->curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(client->curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
    curl_easy_setopt(client->curl, CURLOPT_FTP_CREATE_MISSING_DIRS, (long)CURLFTP_CREATE_DIR_RETRY);
    curl_easy_setopt(client->curl, CURLOPT_READFUNCTION, read_body);
    curl_easy_setopt(client->curl, CURLOPT_READDATA, client);
    curl_easy_setopt(client->curl, CURLOPT_SEEKFUNCTION, seek_body);
    curl_easy_setopt(client->curl, CURLOPT_SEEKDATA, client);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, ignore_body);
    client->renaming = store_under_hidden_name(client, url);
    int result = keep_trying(client, "store", url, try_storing, err);
    curl_slist_free_all(client->renaming);
    close(client->fd);
    return result;
}

/* One result must not replace another, since the site removes what it has stored. */
static int store_once(struct curl_client *client, const char *url, const char *path,
                      struct error *err)
{
    const char *earlier = json_string_value(json_object_get(client->stored, url));

    if (earlier && compare_is_complete(earlier, path))
        return 0;
    if (earlier) {
        error_format(err, "%s went there already, so give each output a URL of its own", earlier);
        return explain("store", url, err->text, err);
    }
    if (store_file(client, url, path, err) < 0)
        return -1;
    return json_object_set_new_nocheck(client->stored, url, json_string_nocheck(path));
}

/* `url` with the names from the top of the walk down to `entry` added to its path. To free. */
static char *extend_url(struct curl_client *client, const char *url, const FTSENT *entry)
{
    if (entry->fts_level == FTS_ROOTLEVEL)
        return xstrdup(url);
    char *parent = extend_url(client, url, entry->fts_parent);
    char *name = xcheck(curl_easy_escape(client->curl, entry->fts_name, 0));
    int length = (int)strcspn(parent, "?");
    char *extended = xasprintf("%.*s%s%s%s", length, parent, parent[length - 1] == '/' ? "" : "/",
                               name, parent + length);
    curl_free(name);
    free(parent);
    return extended;
}

int client_store(struct curl_client *client, const char *url, const char *path,
                 struct snapshot *omitted, struct error *err)
{
    char *top = path_of_entry(path);
    FTS *walk = xcheck(fts_open((char *[]){top ? top : (char *)path, nullptr},
                                FTS_LOGICAL | FTS_NOCHDIR, nullptr));
    int result = 0;

    for (FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
            result =
                error_set(err, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
        } else if (entry->fts_info == FTS_F
                   && !snapshot_has(omitted, entry->fts_path, entry->fts_statp)) {
            char *full = extend_url(client, url, entry);
            result = store_once(client, full, entry->fts_path, err);
            free(full);
        }
    }
    fts_close(walk);
    free(top);
    return result;
}

struct curl_client *client_create(const struct url_settings *settings, client_watcher *watcher)
{
    struct curl_client *client = xcalloc(1, sizeof *client);
    bool has_openssl =
        curl_global_sslset(CURLSSLBACKEND_OPENSSL, nullptr, nullptr) == CURLSSLSET_OK;

    curl_global_init(CURL_GLOBAL_DEFAULT);
    *client = (struct curl_client){.settings = settings,
                                   .watcher = watcher,
                                   .has_openssl = has_openssl,
                                   .stored = json_object(),
                                   .curl = xcheck(curl_easy_init())};
    return client;
}

void client_destroy(struct curl_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_global_cleanup();
    json_decref(client->stored);
    free(client);
}
