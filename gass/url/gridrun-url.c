/* gridrun-url: fetches and stores URLs for a job's manager. See gass/url/urls.h. */
#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "gass/transfer/commit.h"
#include "gass/url/curl_client.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_MAX = 256 << 20 };

static bool tell_manager(enum url_frame type, const char *text)
{
    char header[FRAME_HEADER_SIZE];

    frame_encode((struct frame){type, 0, (uint32_t)strlen(text)}, header);
    return file_write_all(STDOUT_FILENO, header, sizeof header) == 0
           && file_write_all(STDOUT_FILENO, text, strlen(text)) == 0;
}

/* The manager stops us by hanging up, so we can remove a partial file first. */
static bool manager_still_listens(bool moved)
{
    return moved ? tell_manager(URL_MOVING, "")
                 : poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) == 0;
}

static int fetch(struct curl_client *client, const char *url, char **path, struct error *err)
{
    char *hidden = commit_prepare(path, false, nullptr, err);
    int result = hidden && tell_manager(URL_PARTIAL, hidden)
                     ? client_fetch(client, url, hidden, *path, err)
                     : -1;

    free(hidden);
    return result;
}

static bool carry_out(struct curl_client *client, const struct url_transfer *transfer,
                      struct snapshot *inputs)
{
    char *path = xstrdup(transfer->path);
    struct error err = {""};
    int result = transfer->action == URL_FETCH
                     ? fetch(client, transfer->url, &path, &err)
                     : client_store(client, transfer->url, path,
                                    transfer->action == URL_STORE_CHANGES ? inputs : nullptr, &err);

    free(path);
    return result == 0 ? tell_manager(URL_DONE, "") : tell_manager(URL_FAILED, err.text);
}

int main(void)
{
    struct error err;
    char *text =
        isatty(STDIN_FILENO) ? nullptr : file_read_fd(STDIN_FILENO, BATCH_MAX, nullptr, &err);
    json_t *json = text ? json_loads(text, 0, nullptr) : nullptr;
    struct url_batch batch;
    int decoded = DECODE(url_batch, json, &batch, &err);

    json_decref(json);
    free(text);
    if (decoded < 0) {
        log_line("this program is started by gridagent, not by hand");
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct snapshot *inputs =
        batch.settings.inputs ? snapshot_load(batch.settings.inputs) : nullptr;
    struct curl_client *client = client_create(&batch.settings, manager_still_listens);
    for (size_t i = 0; i < batch.count && carry_out(client, &batch.transfers[i], inputs); i++)
        continue;
    client_destroy(client);
    snapshot_release(inputs);
    CLEAR(url_batch, &batch);
    return EXIT_SUCCESS;
}
