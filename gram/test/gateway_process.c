/* A gateway process, with this test as its manager and as the launcher. */
#include "gram/gateway/gateway_process.h"

#include "common/io/local_socket.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/test/unit.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "protocol/state.h"
#include "transport/overlay/overlay.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct launcher {
    struct event_base *loop;
    struct job_state *state;
};

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    const struct launcher *launcher = context;
    json_t *event = json_loadb(data, size, 0, nullptr);

    job_state_fold(launcher->state, origin, event);
    json_decref(event);
}

static void tick(void *)
{
}

static void closed(void *context, const char *)
{
    event_base_loopbreak(((struct launcher *)context)->loop);
}

/* Sets `*manager` to the manager's end of their socket. */
static pid_t start_gateway(const struct submission *submission, const char *folder, int *manager)
{
    int api = local_socket_listen(folder, "api", SOCK_STREAM | SOCK_NONBLOCK), control[2], local[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, control), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, local), 0);
    pid_t pid = fork();
    if (pid == 0) {
        close(control[0]);
        gateway_process_run(&(struct gateway_setup){.submission = submission,
                                                    .incarnation = 1,
                                                    .patience = 1,
                                                    .manager_socket = control[1],
                                                    .handover_socket = local[1],
                                                    .registry_socket = -1,
                                                    .api_socket = api});
        _exit(0);
    }
    close(api);
    close(control[1]);
    close(local[0]);
    close(local[1]);
    *manager = control[0];
    return pid;
}

/* Returns once the gateway has hung up. */
static void listen_to_gateway(struct launcher *launcher, const char *folder)
{
    static const struct overlay_handlers for_overlay = {heard, tick, nullptr};
    static const struct http_handlers for_http = {nullptr, closed};
    struct overlay *overlay = overlay_create(launcher->loop, 1, 2, 1, &for_overlay, launcher);
    int socket = local_socket_connect(folder, "api", SOCK_STREAM);
    struct http *http =
        http_open(socket_channel_open(launcher->loop, socket, nullptr), &for_http, launcher);

    link_replace_streams(overlay_link(overlay, 0),
                         rest_open(http, "POST", "/v1/jobs/abcdefghij.0/link"));
    event_base_loopexit(launcher->loop, &(struct timeval){.tv_sec = 30});
    event_base_dispatch(launcher->loop);
    overlay_destroy(overlay);
    http_destroy(http);
}

TEST(a_manager_that_never_answers_fails_the_job_and_the_file_system_is_named)
{
    struct submission submission = {.plan = {.id = "abcdefghij",
                                             .sites = &(struct plan_site){.contact = "north"},
                                             .site_count = 1,
                                             .subjobs = &(struct plan_subjob){.count = 1},
                                             .subjob_count = 1}};
    char folder[] = "/tmp/gridrun-gateway-XXXXXX";
    int manager;

    assert_non_null(mkdtemp(folder));
    pid_t gateway = start_gateway(&submission, folder, &manager);
    struct launcher launcher = {loop_create(), job_state_create(&submission.plan)};
    listen_to_gateway(&launcher, folder);
    file_remove_tree(folder);
    assert_int_equal(subprocess_wait(gateway, 30), 0);
    close(manager);
    assert_true(launcher.state->sites[0].lost);
    assert_int_equal(launcher.state->first.reason, REASON_SITE);
    assert_non_null(strstr(launcher.state->first.message, "site north: the job's manager has not"));
    assert_non_null(strstr(launcher.state->first.message, "file system"));
    job_state_destroy(launcher.state);
    event_base_free(launcher.loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manager_that_never_answers_fails_the_job_and_the_file_system_is_named),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
