/* Which sites a user accepts. */
#include "proxy/test/fixture.h"
#include "proxy/test/handshake.h"

#include "common/util/memory.h"
#include "proxy/chain.h"
#include "proxy/pem.h"
#include "proxy/trust.h"

#include <sys/stat.h>

static struct credential *ca, *user;
static struct error err;

static int begin(void **state)
{
    int result = fixture_begin(state);

    ca = make_ca("/O=Test/CN=Test CA", nullptr);
    user = make_user("/O=Test/CN=Test User", ca);
    trust(ca, "/O=Test/*");
    return result;
}

static struct outcome dial(const struct credential *host, const char *name)
{
    return meet((struct meeting){.user = user, .host = host, .host_name = name});
}

static void assert_refused(const struct credential *host, const char *name, const char *reason)
{
    struct outcome outcome = dial(host, name);

    assert_false(outcome.connected);
    assert_contains(outcome.refusal.text, reason);
}

static void host_names_match_as_in_gsi(void **)
{
    static const struct {
        const char *subject, *hosts, *dialled;
        bool matches;
    } cases[] = {
        {"/O=Test/CN=a.example", nullptr, "A.Example", true},
        {"/O=Test/CN=host/a.example", nullptr, "a.example", true},
        {"/O=Test/CN=ftp/a.example", nullptr, "a.example.", true},
        {"/O=Test/CN=127.0.0.1", nullptr, "127.0.0.1", true},
        {"/O=Test/CN=other/a.example", nullptr, "a.example", false},
        {"/O=Test/CN=a.example.org", nullptr, "a.example", false},
        {"/O=Test/CN=a.example", "b.example", "a.example", false},
        {"/O=Test/CN=x", "b.example,a.example", "a.example", true},
        {"/O=Test/CN=x", "*.site.example", "a.site.example", true},
        {"/O=Test/CN=x", "*.site.example", "a.b.site.example", false},
        {"/O=Test/CN=x", "a.site.example", ".site.example", false},
        {"/O=Test/CN=x", "192.0.2.1,2001:db8::1", "192.0.2.1", true},
        {"/O=Test/CN=x", "192.0.2.1,2001:db8::1", "2001:DB8:0::1", true},
        {"/O=Test/CN=192.0.2.2", "192.0.2.1", "192.0.2.2", false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (dial(make_host(cases[i].subject, cases[i].hosts, ca), cases[i].dialled).connected
            != cases[i].matches)
            fail_msg("case %zu, %s", i, cases[i].dialled);
    assert_refused(make_host("/O=Test/CN=x", "b.example,192.0.2.1", ca), "a.example",
                   "is for b.example, 192.0.2.1, not for the name a.example");
}

static void a_subject_replaces_the_name(void **)
{
    struct meeting meeting = {.user = user,
                              .host = make_host("/O=Test/CN=host/a.example", nullptr, ca),
                              .host_subject = "/O=Test/CN=host/a.example"};

    assert_true(meet(meeting).connected);
    meeting.host_name = "a.example";
    meeting.host_subject = "/O=Test/CN=host/b.example";
    struct outcome outcome = meet(meeting);
    assert_contains(outcome.refusal.text, "not for the subject \"/O=Test/CN=host/b.example\"");
}

static void a_user_cannot_pose_as_a_site(void **)
{
    struct credential *host = make_host("/O=Test/CN=127.0.0.1", nullptr, ca);

    assert_refused(make_user("/O=Test/CN=127.0.0.1", ca), nullptr, "not meant for a TLS server");
    assert_refused(make_proxy(host, PROXY_FULL, -1), nullptr, "proxy certificates not allowed");
}

static void refusals_say_why(void **)
{
    struct credential *host = make_host("/O=Test/CN=x", "127.0.0.1", ca);

    assert_refused(make_host("/O=Far/CN=x", "127.0.0.1", make_ca("/O=Far/CN=CA", nullptr)), nullptr,
                   "unknown CA, \"/O=Far/CN=CA\"");
    assert_refused(make_host("/O=Far/CN=x", "127.0.0.1", ca), nullptr, "does not cover");
    redate(host, ca, -900000, -4L * SECONDS_PER_DAY);
    assert_refused(host, nullptr, "expired 4 days ago");
    redate(host, ca, 3L * SECONDS_PER_HOUR + 10, 900000);
    assert_refused(host, nullptr, "another 3 hours by this machine's clock");
}

static void a_public_cas_chain_serves_for_hosts_only(void **)
{
    struct credential *root = make_ca("/O=Public/CN=Root", nullptr);
    struct credential *made =
        make_host("/CN=a.example", "a.example", make_ca("/O=Public/CN=R1", root));

    assert_int_equal(credential_save(made, "fullchain.pem", "key.pem", nullptr, &err), 0);
    struct meeting meeting = {.user = user,
                              .host = keep(credential_load_host("fullchain.pem", "key.pem", &err)),
                              .host_name = "a.example"};
    assert_false(meet(meeting).connected);
    assert_int_equal(credential_save(root, "system.pem", "root.key", nullptr, &err), 0);
    assert_refused(meeting.host, "a.example", "run: touch trust/use-system-cas");
    write_text("trust/use-system-cas", "");
    assert_true(meet(meeting).admitted);
    assert_int_equal(remove("system.pem"), 0);
    assert_int_equal(trust_add("system", root->certificate, nullptr, &err), 0);
    assert_true(meet(meeting).admitted);
    assert_refused(meeting.host, "b.example", "not for the name");
    meeting.user = make_user("/O=Test/CN=Test User", root);
    assert_false(meet(meeting).admitted);
}

static void the_systems_cas_serve_unasked_only_with_no_folder(void **)
{
    struct credential *root = make_ca("/O=Public/CN=Root", nullptr);
    struct credential *host = make_host("/CN=x", "127.0.0.1", root);

    assert_int_equal(trust_add("system", root->certificate, nullptr, &err), 0);
    assert_int_equal(chain_verify_host(host->certificate, nullptr, nullptr, &err), 0);
    assert_int_equal(chain_verify_host(host->certificate, nullptr, "misspelt", &err), -1);
    assert_contains(err.text, "touch use-system-cas in it");
}

static void the_system_cannot_overrule_a_revocation(void **)
{
    struct credential *host = make_host("/O=Test/CN=x", "127.0.0.1", ca);

    write_text("trust/use-system-cas", "");
    assert_int_equal(trust_add("system", ca->certificate, nullptr, &err), 0);
    publish_crl(ca, host, 1000);
    assert_refused(host, nullptr, "was revoked");
}

static void a_crl_counts_though_only_the_system_has_the_root(void **)
{
    struct credential *root = make_ca("/O=Public/CN=Root", nullptr);
    struct credential *middle = make_ca("/O=Public/CN=R1", root);
    struct credential *host = make_host("/CN=x", "127.0.0.1", middle);

    write_text("trust/use-system-cas", "");
    assert_int_equal(trust_add("system", root->certificate, nullptr, &err), 0);
    trust(middle, "/*");
    assert_true(dial(host, nullptr).connected);
    publish_crl(middle, host, 1000);
    assert_refused(host, nullptr, "\"/CN=x\" was revoked");
    publish_crl(middle, nullptr, 1000);
    publish_crl(root, middle, 1000);
    assert_refused(host, nullptr, "\"/O=Public/CN=R1\" was revoked");
}

static void a_host_key_must_be_private_plain_and_its_own(void **)
{
    struct credential *host = make_host("/O=Test/CN=x", "127.0.0.1", ca);

    assert_int_equal(credential_save(host, "cert", "key", nullptr, &err), 0);
    assert_int_equal(credential_save(user, "other", "other.key", nullptr, &err), 0);
    assert_int_equal(credential_save(host, "cert", "locked", "secret", &err), 0);
    assert_null(credential_load_host("cert", "other.key", &err));
    assert_contains(err.text, "does not belong");
    assert_null(credential_load_host("cert", "locked", &err));
    assert_contains(err.text, "encrypted");
    assert_null(credential_load_host("key", "key", &err));
    assert_contains(err.text, "holds no certificate");
    assert_int_equal(chmod("key", 0640), 0);
    assert_null(credential_load_host("cert", "key", &err));
    assert_contains(err.text, "chmod 600");
}

#define SITE_TEST(test) cmocka_unit_test_setup_teardown(test, begin, fixture_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(host_names_match_as_in_gsi),
        SITE_TEST(a_subject_replaces_the_name),
        SITE_TEST(a_user_cannot_pose_as_a_site),
        SITE_TEST(refusals_say_why),
        SITE_TEST(a_public_cas_chain_serves_for_hosts_only),
        SITE_TEST(the_systems_cas_serve_unasked_only_with_no_folder),
        SITE_TEST(the_system_cannot_overrule_a_revocation),
        SITE_TEST(a_crl_counts_though_only_the_system_has_the_root),
        SITE_TEST(a_host_key_must_be_private_plain_and_its_own),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
