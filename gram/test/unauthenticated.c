#include "gram/root/unauthenticated.h"

#include "common/test/unit.h"

#include <stdio.h>

static void add(struct unauthenticated *unauthenticated, const char *host)
{
    struct address address = {};

    snprintf(address.host, sizeof address.host, "%s", host);
    unauthenticated_add(unauthenticated, -1, address);
}

static void expect_victim(struct unauthenticated *unauthenticated, const char *host)
{
    size_t victim = unauthenticated_choose_victim(unauthenticated);

    assert_string_equal(unauthenticated->list[victim].address.host, host);
    unauthenticated_remove(unauthenticated, victim);
}

TEST(the_oldest_of_the_busiest_origin_goes_first_and_a_64_is_one_origin)
{
    static const char *const hosts[] = {"192.0.2.1",  "2001:db8:0:1::1", "2001:db8::1",
                                        "192.0.2.2",  "2001:db8::2",     "192.0.2.2",
                                        "2001:db8::3"};
    struct unauthenticated unauthenticated = {};

    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        add(&unauthenticated, hosts[i]);
    expect_victim(&unauthenticated, "2001:db8::1");
    expect_victim(&unauthenticated, "192.0.2.2");
    expect_victim(&unauthenticated, "2001:db8::2");
    expect_victim(&unauthenticated, "192.0.2.1");
    unauthenticated_clear(&unauthenticated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_of_the_busiest_origin_goes_first_and_a_64_is_one_origin),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
