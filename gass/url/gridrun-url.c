/* gridrun-url: fetches and stores URLs for a job's manager. See gass/url/urls.h. */
#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "gass/transfer/commit.h"
#include "gass/url/curl_client.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ORDERS_MAX = 256 << 20 };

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
    char *hidden = commit_prepare(path, false, NULL, err);
    int result = hidden && tell_manager(URL_PARTIAL, hidden)
                     ? client_fetch(client, url, hidden, *path, err)
                     : -1;

    free(hidden);
    return result;
}

static bool carry_out(struct curl_client *client, const json_t *transfer, struct snapshot *inputs)
{
    char *url = json_get_bytes(transfer, "url"), *path = json_get_bytes(transfer, "path");
    struct error err = {"a transfer lacks its URL or its path"};
    int result = -1;

    if (url && path && !json_get_flag(transfer, "store"))
        result = fetch(client, url, &path, &err);
    else if (url && path)
        result = client_store(client, url, path,
                              json_get_flag(transfer, "omits_inputs") ? inputs : NULL, &err);
    free(url);
    free(path);
    return result == 0 ? tell_manager(URL_DONE, "") : tell_manager(URL_FAILED, err.text);
}

int main(void)
{
    struct error err;
    char *text = isatty(STDIN_FILENO) ? NULL : file_read_fd(STDIN_FILENO, ORDERS_MAX, NULL, &err);
    json_t *orders = text ? json_loads(text, 0, NULL) : NULL;
    const json_t *transfers = json_object_get(orders, "transfers");

    free(text);
    if (!orders) {
        log_line("this program is started by gridagent, not by hand");
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    char *trust = json_get_bytes(orders, "trust");
    struct url_settings settings = {.proxy = json_get_string(orders, "proxy"),
                                    .trust = trust,
                                    .stamp = json_get_integer(orders, "stamp")};
    char *inputs_path = json_get_bytes(orders, "inputs");
    struct snapshot *inputs = inputs_path ? snapshot_load(inputs_path) : NULL;
    struct curl_client *client = client_create(&settings, manager_still_listens);
    for (size_t i = 0; i < json_array_size(transfers); i++)
        if (!carry_out(client, json_array_get(transfers, i), inputs))
            break;
    client_destroy(client);
    json_decref(orders);
    snapshot_release(inputs);
    free(inputs_path);
    free(trust);
    return EXIT_SUCCESS;
}
