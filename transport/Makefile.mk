noinst_LIBRARIES += libtransport.a
libtransport_a_SOURCES = \
	transport/call.c transport/call.h \
	transport/circuit.c transport/circuit.h \
	transport/dialer.c transport/dialer.h \
	transport/gateway.c transport/gateway.h \
	transport/link.c transport/link.h \
	transport/overlay.c transport/overlay.h \
	transport/packet.c transport/packet.h \
	transport/psk.c transport/psk.h \
	transport/rank_contract.h \
	transport/topology.c transport/topology.h
