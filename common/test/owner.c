#include "common/util/owner.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { LONG = 3600, YEAR = 365 * 24 * 3600, CONTENDERS = 8 };

static struct error err;

static int make_folder(void **state)
{
    *state = xasprintf("%s/gridrun-owner.XXXXXX", folder_for_temporaries());
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_folder(void **state)
{
    file_remove_tree(*state);
    free(*state);
    return 0;
}

static void set_beat(const char *folder, time_t when)
{
    char *path = path_join(folder, "owner.1");

    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{when, 0}, {when, 0}}, 0), 0);
    free(path);
}

/* Spoil one field of the first owner's identity: 0 is its machine, 1 its boot, 2 its start. */
static void change_identity(const char *folder, int field)
{
    static const char prefix[] = "owner.1.is.";
    struct strv names = {};

    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (strncmp(names.items[i], prefix, strlen(prefix)) != 0)
            continue;
        char *from = path_join(folder, names.items[i]), *digit = names.items[i] + strlen(prefix);
        for (int skipped = 0; skipped < field; skipped++)
            digit = strchr(digit, '.') + 1;
        *digit = *digit == '1' ? '2' : '1';
        char *to = path_join(folder, names.items[i]);
        assert_int_equal(rename(from, to), 0);
        free(from);
        free(to);
    }
    strv_clear(&names);
}

static struct owner *claim(const char *folder, double patience)
{
    struct owner *owner = nullptr;

    assert_int_equal(owner_claim(folder, patience, &owner, &err), 1);
    return owner;
}

static struct owner *claim_from_elsewhere(const char *folder)
{
    struct owner *owner = claim(folder, LONG);

    change_identity(folder, 0);
    change_identity(folder, 1);
    return owner;
}

static void a_folder_has_one_owner_until_that_lets_go(void **state)
{
    struct owner *second;

    assert_int_equal(owner_look(*state, LONG).state, OWNER_NEVER);
    struct owner *first = claim(*state, LONG);
    assert_int_equal(owner_look(*state, 0).state, OWNER_HERE);
    assert_int_equal(owner_claim(*state, 0, &second, &err), 0);
    owner_release(first);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_GONE);
    second = claim(*state, LONG);
    assert_int_equal(owner_number(second), 2);
    owner_release(second);
}

static void a_child_owns_it_until_it_is_killed(void **state)
{
    struct owner *owner = claim(*state, LONG);
    siginfo_t ended;
    pid_t child = fork();

    owner_pass_to_child(owner, child);
    if (child == 0)
        _exit((int)sleep(60));
    struct owner_status status = owner_look(*state, LONG);
    kill(child, SIGKILL);
    assert_int_equal(status.state, OWNER_HERE);
    assert_int_equal(status.pid, child);
    waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_GONE);
    waitpid(child, nullptr, 0);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_GONE);
}

static void a_later_process_with_the_same_id_is_not_the_owner(void **state)
{
    struct owner *owner = claim(*state, LONG);

    change_identity(*state, 2);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_GONE);
    owner_release(owner);
}

static void one_of_many_contenders_wins(void **state)
{
    int results[2], finish[2], winners = 0;
    char won;

    assert_int_equal(pipe(results) | pipe(finish), 0);
    for (int i = 0; i < CONTENDERS; i++) {
        struct owner *owner;
        if (fork() != 0)
            continue;
        close(finish[1]);
        won = (char)owner_claim(*state, LONG, &owner, &err);
        file_write_all(results[1], &won, 1);
        _exit((int)read(finish[0], &won, 1));
    }
    for (int i = 0; i < CONTENDERS && read(results[0], &won, 1) == 1; i++)
        winners += won;
    close(finish[1]);
    while (wait(nullptr) > 0)
        continue;
    assert_int_equal(winners, 1);
}

static void a_reboot_is_told_from_a_twin_host(void **state)
{
    struct owner *owner = claim(*state, LONG);

    change_identity(*state, 1);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_ELSEWHERE);
    set_beat(*state, YEAR);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_GONE);
    owner_release(owner);
}

static void another_host_is_judged_by_change_and_not_by_its_clock(void **state)
{
    struct owner *owner = claim_from_elsewhere(*state);

    for (int years = -1; years <= 1; years++) {
        set_beat(*state, time(nullptr) + (time_t)years * YEAR);
        assert_int_equal(owner_look(*state, 0.01).state, OWNER_ELSEWHERE);
        usleep(20000);
        assert_int_equal(owner_look(*state, LONG).state, OWNER_ELSEWHERE);
        assert_int_equal(owner_look(*state, 0.01).state, OWNER_GONE);
    }
    owner_release(owner);
}

static void a_silent_owner_is_replaced_and_learns_of_it(void **state)
{
    struct owner *first = claim_from_elsewhere(*state), *second;

    assert_int_equal(owner_claim(*state, 0.01, &second, &err), 0);
    usleep(20000);
    second = claim(*state, 0.01);
    owner_start_heartbeat(first);
    for (int tries = 0; tries < 3000 && !owner_is_replaced(first); tries++)
        usleep(10000);
    assert_true(owner_is_replaced(first));
    owner_release(first);
    assert_int_equal(owner_look(*state, LONG).state, OWNER_HERE);
    owner_release(second);
}

int main(void)
{
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_folder_has_one_owner_until_that_lets_go),
        IN_FOLDER(a_child_owns_it_until_it_is_killed),
        IN_FOLDER(a_later_process_with_the_same_id_is_not_the_owner),
        IN_FOLDER(one_of_many_contenders_wins),
        IN_FOLDER(a_reboot_is_told_from_a_twin_host),
        IN_FOLDER(another_host_is_judged_by_change_and_not_by_its_clock),
        IN_FOLDER(a_silent_owner_is_replaced_and_learns_of_it),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
