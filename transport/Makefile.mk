noinst_LIBRARIES += libtransport.a
libtransport_a_SOURCES = \
	transport/gateway/gateway.c transport/gateway/gateway.h \
	transport/gateway/rank_contract.h \
	transport/overlay/circuit.c transport/overlay/circuit.h \
	transport/overlay/compressor.c transport/overlay/compressor.h \
	transport/overlay/dialer.c transport/overlay/dialer.h \
	transport/overlay/fair_queue.c transport/overlay/fair_queue.h \
	transport/overlay/link.c transport/overlay/link.h \
	transport/overlay/measures.c transport/overlay/measures.h \
	transport/overlay/overlay.c transport/overlay/overlay.h \
	transport/overlay/packet.c transport/overlay/packet.h \
	transport/overlay/psk.c transport/overlay/psk.h \
	transport/overlay/psk_connect.c transport/overlay/psk_connect.h \
	transport/overlay/shape.c transport/overlay/shape.h \
	transport/overlay/topology.c transport/overlay/topology.h

UNIT_TESTS += transport/test/gateway
transport_test_gateway_SOURCES = transport/test/gateway.c
transport_test_gateway_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += transport/test/psk
transport_test_psk_SOURCES = transport/test/psk.c
transport_test_psk_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += transport/test/shape
transport_test_shape_SOURCES = transport/test/shape.c
transport_test_shape_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)

# Preloaded into ranks that may need libpmi2. It links libc only.
pkglibexec_PROGRAMS += libgridrun-pmi2.so
libgridrun_pmi2_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)
libgridrun_pmi2_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC -fvisibility=hidden
libgridrun_pmi2_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs -Wl,-soname,libpmi2.so.0
libgridrun_pmi2_so_SOURCES = \
	transport/pmi2/pmi2.c transport/pmi2/pmi2.h \
	transport/pmi2/wire.c transport/pmi2/wire.h
