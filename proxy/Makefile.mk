noinst_LIBRARIES += libproxy.a
libproxy_a_SOURCES = \
	proxy/certificate.c proxy/certificate.h \
	proxy/chain.c proxy/chain.h \
	proxy/credential.c proxy/credential.h \
	proxy/delegation.c proxy/delegation.h \
	proxy/gridmap.c proxy/gridmap.h \
	proxy/gsi.c proxy/gsi.h \
	proxy/host_name.c proxy/host_name.h \
	proxy/key.c proxy/key.h \
	proxy/name.c proxy/name.h \
	proxy/pem.c proxy/pem.h \
	proxy/places.c proxy/places.h \
	proxy/proxy.c proxy/proxy.h \
	proxy/signing_policy.c proxy/signing_policy.h \
	proxy/throwaway.c proxy/throwaway.h \
	proxy/trust.c proxy/trust.h
