noinst_LIBRARIES += libprotocol.a
libprotocol_a_SOURCES = \
	protocol/event.c protocol/event.h \
	protocol/files.c protocol/files.h \
	protocol/journal.c protocol/journal.h \
	protocol/mpi_mode.c protocol/mpi_mode.h \
	protocol/plan.c protocol/plan.h \
	protocol/ranking.c protocol/ranking.h \
	protocol/removal.c protocol/removal.h \
	protocol/state.c protocol/state.h \
	protocol/submission.c protocol/submission.h

UNIT_TESTS += protocol/test/state
protocol_test_state_SOURCES = protocol/test/state.c
protocol_test_state_LDADD = libprotocol.a librsl.a $(COMMON_LIBS) $(CMOCKA_LIBS)
