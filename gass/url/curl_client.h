/* Transfers with libcurl. Each is tried again while its failures look temporary. Both functions
 * block, and return 0, or -1 with `err` set. */
#ifndef GASS_URL_CURL_CLIENT_H
#define GASS_URL_CURL_CLIENT_H

#include "gass/transfer/snapshot.h"
#include "gass/url/urls.h"

/* Called about once a second, saying whether bytes have moved. Returns false to give up. */
typedef bool client_watcher(bool moved);

/* `settings` must outlive it. */
struct curl_client *client_create(const struct url_settings *settings, client_watcher *watcher);

/* The file is written at the unused name `hidden`, and moved to `path` when it is whole. A broken
 * transfer is resumed if the server allows that. */
int client_fetch(struct curl_client *client, const char *url, const char *hidden, const char *path,
                 struct error *err);

/* A folder's files are stored one by one, below the URL. An FTP upload that breaks is resumed.
 * Storing different content at a URL that this client has already used is refused. Files in
 * `omitted`, which may be nullptr, are left out. */
int client_store(struct curl_client *client, const char *url, const char *path,
                 struct snapshot *omitted, struct error *err);

void client_destroy(struct curl_client *client);

#endif
