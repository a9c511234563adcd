/* Fetching and storing URLs. That is done by a program of its own, so that no other program loads
 * libcurl.
 *
 * It reads a struct url_batch on stdin, takes the transfers in order, and reports in frames
 * (common/io/frame.h). */
#ifndef GASS_URL_URLS_H
#define GASS_URL_URLS_H

#include "common/io/loop.h"
#include "common/util/error.h"
#include "common/util/schema.h"

#include <jansson.h>
#include <time.h>

#define URL_PROGRAM "gridrun-url"

enum url_frame {
    URL_MOVING = 1,
    URL_PARTIAL, /* with the path of an unfinished file, to remove if the program is killed */
    URL_DONE,
    URL_FAILED, /* with the reason */
};

enum url_action {
    URL_FETCH,
    URL_STORE,
    URL_STORE_CHANGES, /* without the files that are among the job's inputs, as they were staged */
};

struct url_settings {
    const char *proxy;  /* the text of the credential that is offered to https servers */
    const char *trust;  /* the site's trust folder; see chain_verify_url_host() */
    time_t stamp;       /* the modification time for fetched files */
    const char *inputs; /* the file with the inputs' snapshot (gass/transfer/snapshot.h) */
};

struct url_transfer {
    size_t tag;
    const char *url, *path;
    int action; /* enum url_action */
};

struct url_batch {
    struct url_settings settings;
    struct url_transfer *transfers;
    size_t count;
};
extern const struct schema url_batch_schema;

struct url_handlers {
    task_function *moving;
    /* Once for each transfer, with its `tag`. `why` is nullptr if it went well. */
    void (*ended)(void *context, size_t tag, const char *why);
};

/* For a message, which may end up in a log: the URL without any password or signed query. */
void urls_show(const char *url, struct error *shown);

/* Handlers are called from the loop, and must not destroy the batch. */
struct urls *urls_create(struct event_base *loop, const struct url_handlers *handlers,
                         void *context);
void urls_add(struct urls *urls, size_t tag, const char *url, const char *path,
              enum url_action action);

/* Start the transfers that were added, if any. The process is the caller's to reap. */
void urls_start(struct urls *urls, const struct url_settings *settings, char *const *environment);

/* Stops what is under way. Accepts nullptr. */
void urls_destroy(struct urls *urls);

#endif
