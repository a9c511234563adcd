#include "proxy/trust_audit.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/gridmap_audit.h"
#include "proxy/test/fixture.h"
#include "proxy/trust.h"

#include <sys/stat.h>

static struct credential *ca, *host;
static struct error err;
static char findings[8192];

static void save_host(void)
{
    assert_int_equal(credential_save(host, "cert.pem", "key.pem", nullptr, &err), 0);
}

static int begin(void **state)
{
    int result = fixture_begin(state);

    ca = make_ca("/O=Test/CN=Test CA", nullptr);
    host = make_host("/O=Test/CN=site", "127.0.0.1", ca);
    trust(ca, nullptr);
    save_host();
    write_text("map", "\"/O=Test/CN=Test User\" daemon\n");
    return result;
}

static void collect(void *, const struct audit_finding *finding)
{
    size_t used = strlen(findings);

    snprintf(findings + used, sizeof findings - used, "%s:%d: %s: %s => %s\n", finding->path,
             finding->line, finding->is_warning ? "warning" : "problem", finding->problem,
             finding->fix);
}

static int audit(void)
{
    struct audit result = {.report = collect};
    struct host_files files;

    findings[0] = '\0';
    trust_audit(&result, "trust", host_files_audit(&result, &files, "cert.pem", "key.pem"));
    gridmap_audit(&result, "map");
    host_files_clear(&files);
    return result.problems;
}

static void a_sound_site_has_no_findings(void **)
{
    publish_crl(ca, nullptr, 20L * SECONDS_PER_DAY);
    assert_int_equal(audit(), 0);
    assert_string_equal(findings, "");
}

static void several_cas_each_need_a_policy(void **)
{
    trust(make_ca("/O=Far/CN=CA", nullptr), "/*");
    assert_int_equal(audit(), 1);
    assert_contains(findings,
                    ".signing_policy:0: problem: \"/O=Test/CN=Test CA\" is one of several");
    assert_contains(findings, "=> write this file");
    assert_contains(findings, "warning: \"/O=Far/CN=CA\" may sign any subject");
    write_trust_file(ca, "signing_policy", "# comment\n\nneg_rights globus CA:sign\n");
    assert_int_equal(audit(), 1);
    assert_contains(findings, ".signing_policy:3: problem: \"neg_rights\" is unknown => use");
}

static void expiry_is_announced(void **)
{
    publish_crl(ca, nullptr, 3L * SECONDS_PER_DAY + 60);
    redate(host, ca, -100, 10L * SECONDS_PER_DAY + 60);
    save_host();
    assert_int_equal(audit(), 0);
    assert_contains(findings, ".r0:0: warning: the CRL expires in 3 days => install");
    assert_contains(findings,
                    "cert.pem:0: warning: the host certificate expires in 10 days => renew");
    publish_crl(ca, nullptr, -3L * SECONDS_PER_DAY);
    redate(host, ca, -900000, -4L * SECONDS_PER_DAY);
    save_host();
    assert_int_equal(audit(), 2);
    assert_contains(findings, "problem: the CRL expired 3 days ago");
    assert_contains(findings, "problem: the host certificate expired 4 days ago");
}

static void an_expired_ca_is_a_problem_only_if_no_other_is_left(void **)
{
    struct credential *old = make_ca("/O=Old/CN=CA", nullptr);

    redate(old, old, -900000, -4L * SECONDS_PER_DAY);
    trust(old, nullptr);
    publish_crl(old, nullptr, -5L * SECONDS_PER_DAY);
    trust(ca, "/O=Test/*");
    assert_int_equal(audit(), 0);
    assert_contains(findings, "warning: the CA \"/O=Old/CN=CA\" expired 4 days ago");
    redate(ca, ca, -900000, -100);
    trust(ca, "/O=Test/*");
    assert_int_equal(audit(), 1);
    assert_contains(findings, "problem: every CA in the trust folder has expired");
}

static void map_lines_are_named(void **)
{
    write_text("map",
               "# users\r\n/CN=A B daemon\r\n\"/CN=A\r\n\"/CN=A\"\r\n/CN=A daemon\r\n"
               "/cn=a daemon\r\n/CN=B no-such-account\r\n\xe2\x80\x9c/CN=C\xe2\x80\x9d daemon");
    assert_int_equal(audit(), 4);
    assert_contains(findings, "map:2: problem: a subject with spaces needs quotes");
    assert_contains(findings, "map:3: problem: the subject's quote is not closed");
    assert_contains(findings, "map:4: problem: no account");
    assert_contains(findings, "map:6: warning: line 5 maps this subject already");
    assert_contains(findings, "map:7: warning: there is no account no-such-account");
    assert_contains(findings, "map:8: problem: this is not a subject");
}

static void unusable_files_are_named(void **)
{
    char *path = trust_path("trust", X509_get_subject_name(ca->certificate), "0");

    assert_int_equal(rename(path, "trust/01234567.0") | chmod("key.pem", 0644) | remove("map"), 0);
    assert_int_equal(audit(), 3);
    assert_contains(findings, path);
    assert_contains(findings, "key.pem:0: problem");
    assert_contains(findings, "map:0: problem: cannot read map");
    assert_int_equal(remove("trust/01234567.0"), 0);
    host = make_user("/O=Test/CN=site", ca);
    save_host();
    assert_int_equal(audit(), 3);
    assert_contains(findings, "holds no CA");
    assert_contains(findings, "not meant for a TLS server");
    free(path);
}

#define SITE_TEST(test) cmocka_unit_test_setup_teardown(test, begin, fixture_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_sound_site_has_no_findings),
        SITE_TEST(several_cas_each_need_a_policy),
        SITE_TEST(expiry_is_announced),
        SITE_TEST(map_lines_are_named),
        SITE_TEST(unusable_files_are_named),
        SITE_TEST(an_expired_ca_is_a_problem_only_if_no_other_is_left),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
