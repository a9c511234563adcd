noinst_LIBRARIES += libproxy.a
libproxy_a_SOURCES = \
	proxy/audit.c proxy/audit.h \
	proxy/authority.c proxy/authority.h \
	proxy/authority_crl.c \
	proxy/ca_rules.c \
	proxy/certificate.c proxy/certificate.h \
	proxy/chain.c proxy/chain.h \
	proxy/credential.c proxy/credential.h \
	proxy/delegation.c proxy/delegation.h \
	proxy/folder_lock.c proxy/folder_lock.h \
	proxy/gridmap.c proxy/gridmap.h \
	proxy/gridmap_audit.c proxy/gridmap_audit.h \
	proxy/gsi.c proxy/gsi.h \
	proxy/gsi_user.h \
	proxy/host_name.c proxy/host_name.h \
	proxy/key.c proxy/key.h \
	proxy/key_file.c proxy/key_file.h \
	proxy/name.c proxy/name.h \
	proxy/pem.c proxy/pem.h \
	proxy/places.c proxy/places.h \
	proxy/proxy.c proxy/proxy.h \
	proxy/refusal.c \
	proxy/signing_policy.c proxy/signing_policy.h \
	proxy/subject.c proxy/subject.h \
	proxy/temporary_ca.c proxy/temporary_ca.h \
	proxy/trust.c proxy/trust.h \
	proxy/trust_audit.c proxy/trust_audit.h \
	proxy/user_credential.c proxy/user_credential.h \
	proxy/verification.h

PROXY_TOOL_FILES = \
	proxy/tools/subcommand.c proxy/tools/subcommand.h \
	proxy/tools/passphrase.c proxy/tools/passphrase.h

bin_PROGRAMS += gridproxy
gridproxy_SOURCES = $(PROXY_TOOL_FILES) \
	proxy/tools/destroy.c \
	proxy/tools/gridproxy.c proxy/tools/gridproxy.h \
	proxy/tools/info.c \
	proxy/tools/init.c \
	proxy/tools/lifetime.c \
	proxy/tools/renew.c
gridproxy_LDADD = libproxy.a $(COMMON_LIBS)

# The program itself is made in gram/, which adds the commands for a running site.
GRIDADMIN_FILES = $(PROXY_TOOL_FILES) \
	proxy/tools/admin_options.c \
	proxy/tools/gridadmin.h \
	proxy/tools/issue.c \
	proxy/tools/map.c \
	proxy/tools/revoke.c \
	proxy/tools/site_folder.c

PROXY_FIXTURE = proxy/test/fixture.c proxy/test/fixture.h
PROXY_HANDSHAKE = proxy/test/handshake.c proxy/test/handshake.h
PROXY_TEST_LIBS = libproxy.a $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += proxy/test/gsi_host
proxy_test_gsi_host_SOURCES = proxy/test/gsi_host.c $(PROXY_FIXTURE) $(PROXY_HANDSHAKE)
proxy_test_gsi_host_LDADD = $(PROXY_TEST_LIBS)

UNIT_TESTS += proxy/test/gsi_user
proxy_test_gsi_user_SOURCES = proxy/test/gsi_user.c $(PROXY_FIXTURE) $(PROXY_HANDSHAKE)
proxy_test_gsi_user_LDADD = $(PROXY_TEST_LIBS)

UNIT_TESTS += proxy/test/parsers
proxy_test_parsers_SOURCES = proxy/test/parsers.c $(PROXY_FIXTURE)
proxy_test_parsers_LDADD = $(PROXY_TEST_LIBS)

UNIT_TESTS += proxy/test/trust_audit
proxy_test_trust_audit_SOURCES = proxy/test/trust_audit.c $(PROXY_FIXTURE)
proxy_test_trust_audit_LDADD = $(PROXY_TEST_LIBS)

dist_man_MANS += man/gridadmin.1 man/gridproxy.1
