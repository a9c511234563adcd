# What ties gridrun into the operating system.
pamdir = $(sysconfdir)/pam.d
dist_pam_DATA = system/pam.d/gridrun

unitdir = $(prefix)/lib/systemd/system
unit_DATA = system/gridagent.service
CLEANFILES += system/gridagent.service

system/gridagent.service: system/gridagent.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) system && sed 's|[@]sbindir@|$(sbindir)|' $< >$@

# bash-completion looks for a file with the command's name.
completiondir = $(datadir)/bash-completion/completions
COMPLETED = $(bin_PROGRAMS) $(sbin_PROGRAMS)

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	for name in $(COMPLETED); do \
		$(INSTALL_DATA) $(srcdir)/system/completion.bash '$(DESTDIR)$(completiondir)'/$$name || exit; \
	done

# For tools that build an mpiexec command line. They are kept out of PATH, where the MPI has its own.
install-exec-local:
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	for name in mpiexec mpirun; do \
		ln -sfr '$(DESTDIR)$(bindir)/gridrun' '$(DESTDIR)$(pkglibexecdir)'/$$name || exit; \
	done

uninstall-local:
	rm -f '$(DESTDIR)$(pkglibexecdir)/mpiexec' '$(DESTDIR)$(pkglibexecdir)/mpirun'
	for name in $(COMPLETED); do rm -f '$(DESTDIR)$(completiondir)'/$$name; done

EXTRA_DIST += debian system/completion.bash system/gridagent.service.in
