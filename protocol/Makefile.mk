noinst_LIBRARIES += libprotocol.a
libprotocol_a_SOURCES = \
	protocol/event.c protocol/event.h \
	protocol/plan.c protocol/plan.h \
	protocol/ranking.c protocol/ranking.h \
	protocol/state.c protocol/state.h \
	protocol/submission.c protocol/submission.h
