noinst_LIBRARIES += libgram.a
libgram_a_SOURCES = \
	gram/backend/allocate/allocator.h \
	gram/backend/allocate/batch_script.c gram/backend/allocate/batch_script.h \
	gram/backend/allocate/given.c \
	gram/backend/allocate/grid_engine.c \
	gram/backend/allocate/node_list.c \
	gram/backend/allocate/pbs.c \
	gram/backend/allocate/placement.c gram/backend/allocate/placement.h \
	gram/backend/allocate/queue.c \
	gram/backend/allocate/request.c gram/backend/allocate/request.h \
	gram/backend/allocate/scheduler.h \
	gram/backend/allocate/slurm.c \
	gram/backend/allocate/slurm_outcome.c gram/backend/allocate/slurm_outcome.h \
	gram/backend/allocate/this_host.c \
	gram/backend/allocation.c gram/backend/allocation.h \
	gram/backend/backend.c gram/backend/backend.h \
	gram/backend/here.c \
	gram/backend/launch/batch_job.c \
	gram/backend/launch/direct.c \
	gram/backend/launch/helper_launcher.h \
	gram/backend/launch/holder.c \
	gram/backend/launch/ssh.c \
	gram/busy_slots.c gram/busy_slots.h \
	gram/config.c gram/config.h \
	gram/fence_puts.c gram/fence_puts.h \
	gram/gateway/connections.c gram/gateway/connections.h \
	gram/gateway/gateway_process.c gram/gateway/gateway_process.h \
	gram/gateway/gateway_setup.h \
	gram/gateway/rank_sockets.c gram/gateway/rank_sockets.h \
	gram/gateway/requests.c gram/gateway/requests.h \
	gram/gateway/traffic.c gram/gateway/traffic.h \
	gram/gateway_protocol.c gram/gateway_protocol.h \
	gram/holder/head_search.c gram/holder/head_search.h \
	gram/holder/holder.c gram/holder/holder.h \
	gram/holder_protocol.c gram/holder_protocol.h \
	gram/login.c gram/login.h \
	gram/manager/api.c gram/manager/api.h \
	gram/manager/job_proxy.c gram/manager/job_proxy.h \
	gram/manager/manager.c gram/manager/manager.h \
	gram/manager/network/gateway_client.c gram/manager/network/gateway_client.h \
	gram/manager/network/lease.c gram/manager/network/lease.h \
	gram/manager/nodes/alignment.c gram/manager/nodes/alignment.h \
	gram/manager/nodes/backend_driver.c gram/manager/nodes/backend_driver.h \
	gram/manager/nodes/failure_cause.c gram/manager/nodes/failure_cause.h \
	gram/manager/nodes/fences.c gram/manager/nodes/fences.h \
	gram/manager/nodes/nodes.c gram/manager/nodes/nodes.h \
	gram/manager/nodes/site_mpis.c gram/manager/nodes/site_mpis.h \
	gram/manager/nodes/slots.c gram/manager/nodes/slots.h \
	gram/manager/nodes/stdin_relay.c gram/manager/nodes/stdin_relay.h \
	gram/manager/nodes/timekeeper.c gram/manager/nodes/timekeeper.h \
	gram/manager/nodes/world_layout.c gram/manager/nodes/world_layout.h \
	gram/manager/site_job.c gram/manager/site_job.h \
	gram/manager/staging/node_outputs.c gram/manager/staging/node_outputs.h \
	gram/manager/staging/piece_receiver.c gram/manager/staging/piece_receiver.h \
	gram/manager/staging/printed_files.c gram/manager/staging/printed_files.h \
	gram/manager/staging/redirects.c gram/manager/staging/redirects.h \
	gram/manager/staging/site_subjobs.c gram/manager/staging/site_subjobs.h \
	gram/manager/staging/site_variables.c gram/manager/staging/site_variables.h \
	gram/manager/staging/stage_in.c gram/manager/staging/stage_in.h \
	gram/manager/staging/stage_out.c gram/manager/staging/stage_out.h \
	gram/manager/staging/staged_files.c gram/manager/staging/staged_files.h \
	gram/manager/staging/staged_paths.c gram/manager/staging/staged_paths.h \
	gram/manager/staging/staging.c gram/manager/staging/staging.h \
	gram/monitor_client.c gram/monitor_client.h \
	gram/node/binding.c gram/node/binding.h \
	gram/node/bridges.c gram/node/bridges.h \
	gram/node/carrier.c gram/node/carrier.h \
	gram/node/environment.c gram/node/environment.h \
	gram/node/executable.c gram/node/executable.h \
	gram/node/head_connection.c gram/node/head_connection.h \
	gram/node/helper.c gram/node/helper.h \
	gram/node/limits.c gram/node/limits.h \
	gram/node/linkage.c gram/node/linkage.h \
	gram/node/node.c gram/node/node.h \
	gram/node/node_files.c gram/node/node_files.h \
	gram/node/open_checkpoint.c gram/node/open_checkpoint.h \
	gram/node/pmi/pmi1.c gram/node/pmi/pmi1.h \
	gram/node/pmi/pmix_lines.h \
	gram/node/pmi/pmix_relay.c gram/node/pmi/pmix_relay.h \
	gram/node/pmi/world.c gram/node/pmi/world.h \
	gram/node/program.c gram/node/program.h \
	gram/node/rank_pages.c gram/node/rank_pages.h \
	gram/node/ranks.c gram/node/ranks.h \
	gram/node/setup.c gram/node/setup.h \
	gram/node/shm_leftovers.c gram/node/shm_leftovers.h \
	gram/node/spawn.c gram/node/spawn.h \
	gram/node/ssh_mux/standby.c gram/node/ssh_mux/standby.h \
	gram/node/ssh_mux/tether.c gram/node/ssh_mux/tether.h \
	gram/node/streams.c gram/node/streams.h \
	gram/node/wrapper.c gram/node/wrapper.h \
	gram/node_protocol.c gram/node_protocol.h \
	gram/preauth_protocol.c gram/preauth_protocol.h \
	gram/session/jobs.c gram/session/jobs.h \
	gram/session/manager_call.c gram/session/manager_call.h \
	gram/session/manager_fork.c gram/session/manager_fork.h \
	gram/session/plain_job.c gram/session/plain_job.h \
	gram/session/plain_output.c gram/session/plain_output.h \
	gram/session/scheduler_module.c gram/session/scheduler_module.h \
	gram/session/session.c gram/session/session.h \
	gram/session/stdio_login.c gram/session/stdio_login.h \
	gram/session/submit.c gram/session/submit.h \
	gram/session_protocol.c gram/session_protocol.h \
	gram/spool/claim.c gram/spool/claim.h \
	gram/spool/drain.c gram/spool/drain.h \
	gram/spool/job_removal.c gram/spool/job_removal.h \
	gram/spool/local_results.c gram/spool/local_results.h \
	gram/spool/results.c gram/spool/results.h \
	gram/spool/site_record.c gram/spool/site_record.h \
	gram/spool/spool_gc.c gram/spool/spool_gc.h \
	gram/spool/tunnel.c gram/spool/tunnel.h

noinst_LIBRARIES += libroot.a
libroot_a_SOURCES = \
	gram/root/account.c gram/root/account.h \
	gram/root/agent_state.c gram/root/agent_state.h \
	gram/root/history.c gram/root/history.h \
	gram/root/listener.c gram/root/listener.h \
	gram/root/maintenance.c gram/root/maintenance.h \
	gram/root/monitor.c gram/root/monitor.h \
	gram/root/monitor_server.c gram/root/monitor_server.h \
	gram/root/preauth_client.c gram/root/preauth_client.h \
	gram/root/privileges.c gram/root/privileges.h \
	gram/root/quota.c gram/root/quota.h \
	gram/root/registry.c gram/root/registry.h \
	gram/root/site_check.c gram/root/site_check.h \
	gram/root/unauthenticated.c gram/root/unauthenticated.h

GRAM_LIBS = libgram.a libtransport.a libgass.a libprotocol.a librsl.a libproxy.a $(COMMON_LIBS)

sbin_PROGRAMS += gridagent
gridagent_SOURCES = gram/root/gridagent.c
# It runs as root, so it gets no library that reads the network.
gridagent_LDADD = libroot.a libgram.a librsl.a libproxy.a libcommon.a $(JANSSON_LIBS) $(PAM_LIBS)

pkglibexec_PROGRAMS += gridrun-preauth
gridrun_preauth_SOURCES = \
	gram/preauth/gridrun-preauth.c \
	gram/preauth/preauth.c gram/preauth/preauth.h
# Symbols are bound once, and not again in each process that it forks.
gridrun_preauth_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,now
gridrun_preauth_LDADD = libroot.a $(GRAM_LIBS)

pkglibexec_PROGRAMS += gridrun-session
gridrun_session_SOURCES = gram/session/gridrun-session.c
gridrun_session_LDADD = $(GRAM_LIBS)

bin_PROGRAMS += gridadmin
gridadmin_SOURCES = $(GRIDADMIN_FILES) \
	gram/admin/commands.c gram/admin/commands.h \
	gram/admin/gridadmin.c \
	gram/admin/job_list.c gram/admin/job_list.h
gridadmin_LDADD = libroot.a $(GRAM_LIBS)

pkglibexec_PROGRAMS += gridrun-node
gridrun_node_SOURCES = gram/node/gridrun-node.c
# Symbols are bound once in a standby, and not again in each helper that it forks.
gridrun_node_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,now
gridrun_node_LDADD = $(GRAM_LIBS)

# It runs among the libraries of the user's MPI, so it links libc only.
pkglibexec_PROGRAMS += gridrun-pmix
gridrun_pmix_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(PMIX_CFLAGS)
gridrun_pmix_CFLAGS = $(PLAIN_CFLAGS) -pthread
gridrun_pmix_LDADD = -ldl
gridrun_pmix_SOURCES = \
	common/util/error.c \
	common/util/memory.c \
	gram/node/pmix/exchange.c gram/node/pmix/exchange.h \
	gram/node/pmix/gridrun-pmix.c \
	gram/node/pmix/library.c gram/node/pmix/library.h \
	gram/node/pmix/namespace.c gram/node/pmix/namespace.h

UNIT_TESTS += gram/test/backends
gram_test_backends_SOURCES = gram/test/backends.c
gram_test_backends_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)
UNIT_TESTS += gram/test/config
gram_test_config_SOURCES = gram/test/config.c
gram_test_config_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/fuzz_messages
gram_test_fuzz_messages_SOURCES = gram/test/fuzz_messages.c gram/test/damage.c gram/test/damage.h
gram_test_fuzz_messages_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/fuzz_streams
gram_test_fuzz_streams_SOURCES = gram/test/fuzz_streams.c gram/test/damage.c gram/test/damage.h
gram_test_fuzz_streams_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/gateway_process
gram_test_gateway_process_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/manager_parts
gram_test_manager_parts_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/unauthenticated
gram_test_unauthenticated_SOURCES = gram/test/unauthenticated.c
gram_test_unauthenticated_LDADD = libroot.a $(GRAM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += gram/test/worlds
gram_test_worlds_SOURCES = gram/test/worlds.c
gram_test_worlds_LDADD = $(GRAM_LIBS) $(CMOCKA_LIBS)
dist_man_MANS += man/agent.conf.5 man/gridagent.8

# Preloaded into the ranks of a long run under a scheduler. It links libc only.
pkglibexec_PROGRAMS += libgridrun-term.so
libgridrun_term_so_SOURCES = gram/node/term_shield.c gram/node/term_shield.h
libgridrun_term_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)
libgridrun_term_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC
libgridrun_term_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs
