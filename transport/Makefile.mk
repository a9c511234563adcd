noinst_LIBRARIES += libtransport.a
libtransport_a_SOURCES = \
	transport/call.c transport/call.h \
	transport/circuit.c transport/circuit.h \
	transport/dialer.c transport/dialer.h \
	transport/gateway.c transport/gateway.h \
	transport/link.c transport/link.h \
	transport/measures.c transport/measures.h \
	transport/overlay.c transport/overlay.h \
	transport/packet.c transport/packet.h \
	transport/psk.c transport/psk.h \
	transport/rank_contract.h \
	transport/shape.c transport/shape.h \
	transport/topology.c transport/topology.h

UNIT_TESTS += transport/test/gateway
transport_test_gateway_SOURCES = transport/test/gateway.c
transport_test_gateway_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += transport/test/psk
transport_test_psk_SOURCES = transport/test/psk.c
transport_test_psk_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += transport/test/shape
transport_test_shape_SOURCES = transport/test/shape.c
transport_test_shape_LDADD = libtransport.a $(COMMON_LIBS) $(CMOCKA_LIBS)
