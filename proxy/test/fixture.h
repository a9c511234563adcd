/* Credentials and trust folders for the tests of proxy/. All of it is freed by fixture_end(). */
#ifndef PROXY_TEST_FIXTURE_H
#define PROXY_TEST_FIXTURE_H

#include "proxy/certificate.h"
#include "proxy/proxy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Each test runs in an empty folder of its own. */
int fixture_begin(void **state);
int fixture_end(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_begin, fixture_end)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole = (text);                                                                \
        if (!whole || !strstr(whole, part))                                                        \
            fail_msg("\"%s\" is not in: %s", part, whole ? whole : "(nothing)");                   \
    } while (0)

/* Leave the freeing of a credential to fixture_end(). */
struct credential *keep(struct credential *credential);

/* Each lasts 100 days and carries its issuers, short of the root. `hosts` is a list with commas,
 * or nullptr. */
struct credential *make_ca(const char *subject, const struct credential *issuer);
struct credential *make_user(const char *subject, const struct credential *ca);
struct credential *make_host(const char *subject, const char *hosts, const struct credential *ca);
struct credential *make_proxy(const struct credential *signer, enum proxy_kind kind,
                              long path_length);

/* Sign the certificate again after a change. */
void sign_again(struct credential *credential, const struct credential *issuer);

/* Change the dates, given in seconds from now, and sign again. */
void redate(struct credential *credential, const struct credential *issuer, long start,
            long expiry);

/* Add a CA to the folder "trust". With a nullptr `pattern` it has no signing policy. */
void trust(const struct credential *ca, const char *pattern);

/* Put a CRL there that lists `revoked`, which may be nullptr, and lasts `seconds` more. */
void publish_crl(const struct credential *ca, const struct credential *revoked, long seconds);

void write_text(const char *path, const char *text);

/* Replace the CA's file with this suffix in "trust". */
void write_trust_file(const struct credential *ca, const char *suffix, const char *text);

/* Read and parse a host's files, as the agent's two programs do between them. */
struct credential *credential_load_host(const char *certificate_path, const char *key_path,
                                        struct error *why);

#endif
