/* Names, grid-mapfiles, signing policies and keys: examples, then seeded fuzzing. */
#include "proxy/test/fixture.h"

#include "common/util/memory.h"
#include "proxy/gridmap.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/signing_policy.h"
#include "proxy/subject.h"

#include <fnmatch.h>
#include <openssl/err.h>

static struct error err;
static unsigned seed = 1;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

/* Up to 14 of the pieces, in a block of exactly its size so that the sanitizers see an overrun. */
static char *jumble(const char *start, const char *const *pieces, size_t count)
{
    char text[1024], *end = stpcpy(text, start);

    for (size_t left = below(15); left > 0; left--)
        end = stpcpy(end, pieces[below(count)]);
    return xstrdup(text);
}

static void assert_maps(const char *text, const char *subject, const char *expected)
{
    char *account;

    write_text("map", text);
    assert_int_equal(gridmap_lookup("map", subject, &account, &err), expected != nullptr);
    if (expected)
        assert_string_equal(account, expected);
    free(account);
}

static void gridmap_follows_gsi(void **)
{
    assert_maps("# \"/CN=A\" no\n\n\"/CN=A\" one,two\n/CN=A three\n", "/CN=A", "one");
    assert_maps("/CN=A one , two # note", "/cn=a", "one");
    assert_maps("\"/CN=say \\\"hi\\\"\" one", "/CN=say \"hi\"", "one");
    assert_maps("\"/CN=\\x41\" one", "/CN=A", "one");
    assert_maps("\"/CN=host\\\\/a.example\" one", "/CN=host\\/a.example", "one");
    assert_maps("\"/CN=host/a.example\" one", "/CN=host\\/a.example", "one");
    assert_maps("\"/CN=A/Email=a@b/USERID=a\" one", "/CN=A/emailAddress=a@b/UID=a", "one");
    assert_maps("\"/CN=A/E=a@b\" one", "/CN=A/emailAddress=a@b", "one");
    assert_maps("\"/CN=\xc3\xa9\" one", "/CN=\\xC3\\xA9", "one");
    assert_maps("\"/CN=\\xC3\\xA9\" one", "/CN=\\xC3\\xA9", "one");
    assert_maps("\xef\xbb\xbf\t\"/CN=A B\"\tone \r\n", "/CN=A B", "one");
    assert_maps("# old Mac\r\"/CN=A B\" one\r", "/CN=A B", "one");
    assert_maps("\"/CN=A broken\n\"/CN=A\"\n\"/CN=A\" one\n", "/CN=A", "one");
}

static void gridmap_never_guesses(void **)
{
    char *account;

    assert_maps("\"/CN=*\" one", "/CN=A", nullptr);
    assert_maps("\"CN=A,O=B\" one", "/O=B/CN=A", nullptr);
    assert_maps("\"/CN=A\" one", "/CN=A/CN=B", nullptr);
    assert_maps("\"/O=B/CN=A\" one", "/O=B\\/CN=A", nullptr);
    assert_maps("/CN=A root one", "/CN=A", nullptr);
    assert_maps("\"/CN=A\\x00B\" one", "/CN=A", nullptr);
    assert_maps("\"\" one", "", nullptr);
    assert_int_equal(gridmap_lookup("absent", "/CN=A", &account, &err), -1);
}

static const char *const name_pieces[] = {"/CN=", "/O=", "/E=", "/",  "\\", "\\/", "\\x",
                                          "4",    "c3",  "\"",  " ",  "+",  "=",   "#",
                                          ",",    "a",   "B",   "\t", "\n", "\r",  "\xc3\xa9"};

static void any_subject_survives_the_gridmap(void **)
{
    for (int round = 0; round < 1000; round++) {
        char *subject = jumble("/CN=", name_pieces, COUNT_OF(name_pieces));
        char *junk = jumble("\"/junk", name_pieces, COUNT_OF(name_pieces));
        char *line = gridmap_format(subject, "one"), *text = xasprintf("%s\n%s", junk, line);
        assert_maps(text, subject, "one");
        assert_int_equal(gridmap_edit("map", subject, nullptr, &err), 1);
        assert_int_equal(gridmap_edit("map", subject, nullptr, &err), 0);
        free(text);
        free(line);
        free(junk);
        free(subject);
    }
}

static void any_name_that_parses_survives_printing(void **)
{
    int parsed = 0;

    for (int round = 0; round < 20000; round++) {
        char *text = jumble("/O=", name_pieces, COUNT_OF(name_pieces));
        X509_NAME *name = name_parse(text, &err);
        X509_NAME *again = name ? name_parse(name_format(name).text, &err) : nullptr;
        if (name && (!again || X509_NAME_cmp(name, again) != 0))
            fail_msg("%s", text);
        parsed += name != nullptr;
        free(subject_normalize(text));
        X509_NAME_free(again);
        X509_NAME_free(name);
        free(text);
    }
    assert_true(parsed > 1000);
}

static bool policy_allows(const char *text, const char *ca, const char *subject)
{
    struct strv patterns = {};
    int line;
    bool allowed = signing_policy_parse(text, ca, &patterns, &line, &err) == 0
                   && signing_policy_allows(&patterns, subject);

    strv_clear(&patterns);
    return allowed;
}

static void a_policy_speaks_of_its_own_ca(void **)
{
    const char *text = "# two CAs\n access_id_CA X509 '/CN=Other'\n pos_rights globus CA:sign\n"
                       " cond_subjects globus '\"/*\"'\n\n"
                       "access_id_CA\tX509\t'/O=Users' Club/Email=ca@x' # note\n"
                       "pos_rights globus CA:sign cond_subjects globus\n"
                       "  '\"/O=Users' Club/*\"\n   \"/O=[b]/CN=?\"'";
    const char *ca = "/O=Users' Club/emailAddress=ca@x";

    assert_true(policy_allows(text, ca, "/O=users' club/CN=A"));
    assert_true(policy_allows(text, ca, "/O=[b]/CN=A"));
    assert_false(policy_allows(text, ca, "/O=b/CN=A"));
    assert_false(policy_allows(text, ca, "/O=[b]/CN=AB"));
    assert_false(policy_allows(text, "/CN=Third", "/CN=A"));
    assert_false(
        policy_allows("access_id_CA X509 '/CN=C'\ncond_subjects globus '/*'", "/CN=C", "/CN=A"));
}

static void wildcards_agree_with_fnmatch(void **)
{
    static const char *const pieces[] = {"a", "b", "*", "?"};

    for (int round = 0; round < 20000; round++) {
        char *pattern = jumble("", pieces, 4), *text = jumble("", pieces, 2);
        struct strv patterns = {.items = &pattern, .count = 1};
        assert_int_equal(signing_policy_allows(&patterns, text), fnmatch(pattern, text, 0) == 0);
        free(pattern);
        free(text);
    }
}

static void no_policy_grants_what_it_does_not_mention(void **)
{
    static const char *const pieces[] = {"access_id_CA X509 '/CN=C'\n",
                                         "pos_rights globus CA:sign\n",
                                         "cond_subjects globus '\"/O=A/*\"'\n",
                                         "cond_subjects globus ",
                                         "'",
                                         "\"",
                                         "#",
                                         "\n",
                                         " "};
    int granted = 0;

    for (int round = 0; round < 20000; round++) {
        char *text = jumble(pieces[0], pieces, COUNT_OF(pieces));
        granted += policy_allows(text, "/CN=C", "/O=A/CN=X");
        assert_false(policy_allows(text, "/CN=C", "/O=B/CN=X"));
        assert_false(policy_allows(text, "/CN=D", "/O=A/CN=X"));
        free(text);
    }
    assert_true(granted > 10);
}

static void assert_same_der(unsigned char *ours, size_t size, unsigned char *theirs, int their_size)
{
    assert_int_equal(size, their_size);
    assert_memory_equal(ours, theirs, size);
    OPENSSL_free(ours);
    OPENSSL_free(theirs);
}

static void check_codecs(EVP_PKEY *key)
{
    PKCS8_PRIV_KEY_INFO *info = EVP_PKEY2PKCS8(key);
    unsigned char *ours, *theirs = nullptr;
    size_t size = key_encode_public(key, &ours);
    EVP_PKEY *public = key_decode_public(ours, size);
    int their_size = i2d_PUBKEY(key, &theirs);

    assert_same_der(ours, size, theirs, their_size);
    assert_int_equal(EVP_PKEY_eq(key, public), 1);
    size = key_encode_private(key, &ours);
    EVP_PKEY *private = key_decode_private(ours, size);
    OPENSSL_free(ours);
    size = key_encode_private(private, &ours);
    theirs = nullptr;
    their_size = i2d_PKCS8_PRIV_KEY_INFO(info, &theirs);
    assert_same_der(ours, size, theirs, their_size);
    PKCS8_PRIV_KEY_INFO_free(info);
    EVP_PKEY_free(private);
    EVP_PKEY_free(public);
    EVP_PKEY_free(key);
}

static void key_codecs_agree_with_openssl(void **)
{
    /* Enough that some scalar is likely to begin with a zero byte. */
    for (int round = 0; round < 400; round++)
        check_codecs(key_create_p256());
    check_codecs(key_create_rsa(KEY_MIN_RSA_BITS));
    check_codecs(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-384"));
    check_codecs(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "secp256k1"));
    check_codecs(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
}

static void damaged_keys_are_refused(void **)
{
    EVP_PKEY *rsa = key_create_rsa(1024), *p256 = key_create_p256();
    unsigned char *der;
    size_t size = key_encode_private(rsa, &der);

    for (int round = 0; round < 1000; round++) {
        size_t length = round % 4 ? size : 1 + below(size - 1);
        unsigned char *copy = OPENSSL_memdup(der, length);
        if (length == size)
            copy[below(round % 2 ? 40 : size)] = (unsigned char)below(256);
        EVP_PKEY *decoded = key_decode_private(copy, length);
        assert_true(length == size || !decoded);
        EVP_PKEY_free(decoded);
        OPENSSL_free(copy);
    }
    OPENSSL_free(der);
    size = key_encode_public(p256, &der);
    der[size - 1] ^= 1;
    assert_null(key_decode_public(der, size));
    ERR_clear_error();
    OPENSSL_free(der);
    EVP_PKEY_free(p256);
    EVP_PKEY_free(rsa);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(gridmap_follows_gsi),
        FIXTURE_TEST(gridmap_never_guesses),
        FIXTURE_TEST(any_subject_survives_the_gridmap),
        FIXTURE_TEST(any_name_that_parses_survives_printing),
        FIXTURE_TEST(a_policy_speaks_of_its_own_ca),
        FIXTURE_TEST(wildcards_agree_with_fnmatch),
        FIXTURE_TEST(no_policy_grants_what_it_does_not_mention),
        FIXTURE_TEST(key_codecs_agree_with_openssl),
        FIXTURE_TEST(damaged_keys_are_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
