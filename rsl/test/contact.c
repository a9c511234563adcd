#include "rsl/contact.h"

#include "common/test/unit.h"

TEST(every_gram_form_is_read)
{
    static const struct {
        const char *text, *host;
        int port;
        const char *service, *subject;
    } cases[] = {
        {"North.example.org", "north.example.org", 2119, "jobmanager", nullptr},
        {"h:99", "h", 99, "jobmanager", nullptr},
        {"h/jm-pbs", "h", 2119, "jm-pbs", nullptr},
        {"h:/jm", "h", 2119, "jm", nullptr},
        {"h:99/jm", "h", 99, "jm", nullptr},
        {"h::/O=A/CN=host/h", "h", 2119, "jobmanager", "/O=A/CN=host/h"},
        {"h:99:/CN=a:b", "h", 99, "jobmanager", "/CN=a:b"},
        {"h/jm:/CN=a b", "h", 2119, "jm", "/CN=a b"},
        {"h:/jm:/CN=a", "h", 2119, "jm", "/CN=a"},
        {"h:99/jm:/CN=a", "h", 99, "jm", "/CN=a"},
        {"gridrun://h:99/", "h", 99, "jobmanager", nullptr},
        {"[::1]", "::1", 2119, "jobmanager", nullptr},
        {"gridrun://[FE80::1]:99/jm", "fe80::1", 99, "jm", nullptr},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct contact contact;
        struct error err;
        assert_int_equal(contact_parse(cases[i].text, &contact, &err), 0);
        assert_string_equal(contact.host, cases[i].host);
        assert_int_equal(contact.port, cases[i].port);
        assert_string_equal(contact.service, cases[i].service);
        assert_string_equal(contact.subject ? contact.subject : "none",
                            cases[i].subject ? cases[i].subject : "none");
        contact_clear(&contact);
    }
}

TEST(a_bad_contact_is_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"", "host name"},    {"-oProxyCommand", "host name"},
        {"a b", "host name"}, {"h:0", "port"},
        {"h:65536", "port"},  {"h:x", "port"},
        {"h/a/b", "service"}, {"fe80::1", "[brackets]"},
        {"[h]", "IPv6"},      {"[::1", "IPv6"},
        {"[::1]x", "IPv6"},   {"https://h", "by https://"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_int_equal(contact_check(cases[i][0], &err), -1);
        assert_contains(err.text, cases[i][1]);
    }
}

static bool same_site(const char *first, const char *second)
{
    struct contact a, b;
    struct error err;

    assert_int_equal(contact_parse(first, &a, &err) | contact_parse(second, &b, &err), 0);
    bool same = contact_same_site(&a, &b);
    contact_clear(&a);
    contact_clear(&b);
    return same;
}

TEST(a_site_is_a_host_a_port_and_a_service)
{
    assert_true(same_site("H", "gridrun://h:2119/jobmanager:/CN=h"));
    assert_false(same_site("h", "g"));
    assert_false(same_site("h", "h:2120"));
    assert_false(same_site("h", "h/jobmanager-slurm"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gram_form_is_read),
        cmocka_unit_test(a_bad_contact_is_refused_with_the_reason),
        cmocka_unit_test(a_site_is_a_host_a_port_and_a_service),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
