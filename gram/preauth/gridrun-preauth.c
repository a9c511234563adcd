/* gridrun-preauth: all of the agent that speaks TLS or parses certificates. With accounts = mapped
 * it gives up root before it does either. See gram/preauth_protocol.h. */
#include "common/io/local_socket.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/process.h"
#include "gram/preauth/preauth.h"
#include "gram/root/privileges.h"
#include "proxy/gsi.h"
#include "proxy/name.h"
#include "proxy/trust_audit.h"
#include "transport/overlay/psk.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static SSL_CTX *create_context(const struct host_files *files, struct preauth_ready *ready)
{
    const char *faulty_path;
    struct credential *host = credential_parse_host(files, &faulty_path, &ready->failure);
    SSL_CTX *tls = host ? gsi_server_context(host, &ready->failure) : nullptr;

    ready->key_is_at_fault = !host && faulty_path == files->key_path;
    if (tls)
        snprintf(ready->host_subject, sizeof ready->host_subject, "%s",
                 name_of_subject(host->certificate).text);
    credential_destroy(host);
    return tls;
}

/* `option` is argv[1]. Each child shortens it, so that ps tells the children from the server. */
static int serve(const struct preauth_settings *settings, char *option)
{
    struct preauth_ready ready = {};
    SSL_CTX *tls = create_context(&settings->host, &ready);
    int monitor;

    if (local_socket_send(PREAUTH_CONTROL_FD, &ready, sizeof ready, -1) < 0 || !tls)
        return EXIT_FAILURE;
    psk_prepare();
    signal(SIGCHLD, SIG_IGN);
    while (local_socket_receive(PREAUTH_CONTROL_FD, &(char){}, 1, &monitor) > 0) {
        if (fork() == 0) {
            close(PREAUTH_CONTROL_FD);
            memset(strrchr(option, '-'), 0, strlen(strrchr(option, '-')));
            preauth_run(settings, tls, monitor);
        }
        close(monitor);
    }
    SSL_CTX_free(tls);
    return EXIT_SUCCESS;
}

static int check(const struct preauth_settings *settings)
{
    struct audit audit = {.report = audit_log};

    trust_audit(&audit, settings->trust, settings->host.key ? &settings->host : nullptr);
    return audit.problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct preauth_settings settings;
    struct error err;

    /* We hold the host key, which other processes of our account must not read. */
    prctl(PR_SET_DUMPABLE, 0);
    process_set_name("gridagent");
    signal(SIGPIPE, SIG_IGN);
    json_t *json = argc >= 2 ? json_read_fd(PREAUTH_SETTINGS_FD) : nullptr;
    int decoded = DECODE(preauth_settings, json, &settings, &err);
    json_decref(json);
    close(PREAUTH_SETTINGS_FD);
    if (decoded < 0) {
        log_line("%s is started by gridagent, not by hand", PREAUTH_PROGRAM);
        return EXIT_FAILURE;
    }
    if (settings.drops_root)
        privileges_drop_all(settings.uid, settings.gid);
    if (settings.logs_times)
        log_with_times();
    int status =
        strcmp(argv[1], PREAUTH_CHECK_OPTION) == 0 ? check(&settings) : serve(&settings, argv[1]);
    CLEAR(preauth_settings, &settings);
    return status;
}
