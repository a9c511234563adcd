#include "gram/config.h"

#include "common/test/unit.h"
#include "common/util/file.h"

#include <sys/mman.h>
#include <unistd.h>

static struct error err;

static struct agent_config *load(const char *bytes, size_t size)
{
    int fd = memfd_create("agent.conf", 0);
    char *path = xasprintf("/proc/self/fd/%d", fd);

    assert_int_equal(file_write_all(fd, bytes, size), 0);
    struct agent_config *config = agent_config_load(path, &err);
    close(fd);
    free(path);
    return config;
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const variants[] = {
        "[site]\nname = north\naccounts = self\nkeep = 2d\n[jobmanager]\nbackend = ssh\nnodes = "
        "a:2 b\n",
        "[site]\r\nname = north\r\naccounts = self\r\nkeep = 2d\r\n[jobmanager]\r\nbackend = "
        "ssh\r\n"
        "nodes = a:2 b\r\n",
        "[site]\rname = north\raccounts = self\rkeep = 2d\r[jobmanager]\rbackend = ssh\rnodes = "
        "a:2 b",
        "\xef\xbb\xbf[site]\nname=\xc2\xa0north\naccounts=self\nkeep=48h\n[jobmanager]\nbackend="
        "ssh\nnodes="
        "a:2,b",
        "\n\n# mine\n [ Site ] \n\tNAME\t=\tnorth \t\n  Accounts = Self\n\nKeep = 2D ; short\n"
        "[JobManager]\n  Backend = SSH\n  nodes = a:2\n  nodes = b\n\n\n",
        "[site]\nname = \"north\"\naccounts = self # ours\nkeep = 2d\n[jobmanager]\nbackend = "
        "'ssh'\n"
        "nodes = \"a:2 b\"\n",
    };

    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        struct agent_config *config = load(variants[i], strlen(variants[i]));
        if (!config) {
            fail_msg("variant %zu: %s", i, err.text);
            return;
        }
        const struct service *service = agent_config_service(config, "jobmanager");
        assert_string_equal(config->name, "north");
        assert_false(config->mapped);
        assert_int_equal(config->keep, 2 * 24 * 3600);
        assert_int_equal(config->keep_unfetched, 8 * 24 * 3600);
        assert_int_equal(service->node_count, 2);
        assert_int_equal(service->nodes[0].slots, 2);
        assert_string_equal(service->nodes[1].name, "b");
        agent_config_destroy(config);
    }
}

TEST(utf_16_is_refused_with_the_fix)
{
    static const char text[] = "\xff\xfe[\0s\0i\0t\0e\0]\0";

    assert_null(load(text, sizeof text - 1));
    assert_contains(err.text, "save it as UTF-8");
}

TEST(blame_falls_on_the_line_that_is_in_force)
{
    struct agent_config *config =
        agent_config_parse("/a.conf", "[site]\nspool = a\naccounts = self\nSpool = b\n", &err);

    error_format(&err, "bad");
    agent_config_blame(config, "site", "spool", &err);
    assert_string_equal(err.text, "/a.conf:4: bad");
    error_format(&err, "bad");
    agent_config_blame(config, "site", "trust", &err);
    assert_string_equal(err.text, "/a.conf: bad");
    agent_config_destroy(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(utf_16_is_refused_with_the_fix),
        cmocka_unit_test(blame_falls_on_the_line_that_is_in_force),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
