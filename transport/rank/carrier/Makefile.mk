# The carrier, and the core: the rank library's own objects, linked again with the link.
EXTRA_DIST += transport/rank/carrier/core.ld

if WITH_CARRIER
pkglibexec_PROGRAMS += libgridrun-core.so
libgridrun_core_so_CPPFLAGS = $(libgridrun_rank_so_CPPFLAGS)
libgridrun_core_so_CFLAGS = $(libgridrun_rank_so_CFLAGS)
libgridrun_core_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs -Wl,-Bsymbolic -Wl,-soname,gridrun.so
libgridrun_core_so_LDADD = $(libgridrun_rank_so_OBJECTS) $(srcdir)/transport/rank/carrier/core.ld
libgridrun_core_so_DEPENDENCIES = $(libgridrun_core_so_LDADD)
libgridrun_core_so_SOURCES = \
	transport/rank/carrier/attach.h \
	transport/rank/carrier/imports.c transport/rank/carrier/imports.h \
	transport/rank/carrier/link.c transport/rank/carrier/link.h \
	transport/rank/carrier/link_data.c transport/rank/carrier/link_data.h \
	transport/rank/carrier/link_receive.c transport/rank/carrier/link_receive.h \
	transport/rank/carrier/link_request.c transport/rank/carrier/link_request.h \
	transport/rank/carrier/link_wire.c transport/rank/carrier/link_wire.h

noinst_PROGRAMS = transport/rank/carrier/seal
transport_rank_carrier_seal_CPPFLAGS = $(libgridrun_rank_so_CPPFLAGS)
transport_rank_carrier_seal_CFLAGS = $(PLAIN_CFLAGS)
transport_rank_carrier_seal_SOURCES = transport/rank/carrier/seal.c

carrierexecdir = $(pkglibexecdir)
carrierexec_DATA = libgridrun-carrier.so
doc_DATA = COPYRIGHT.carrier
CLEANFILES += $(carrierexec_DATA) $(doc_DATA)

libgridrun-carrier.so: $(CARRIER_SOURCE) transport/rank/carrier/seal libgridrun-core.so
	$(AM_V_GEN)transport/rank/carrier/seal '$(CARRIER_SOURCE)' libgridrun-core.so $@.new \
		>/dev/null && mv $@.new $@

COPYRIGHT.carrier: $(CARRIER_NOTICE)
	$(AM_V_GEN)cat '$(CARRIER_NOTICE)' >$@
endif
