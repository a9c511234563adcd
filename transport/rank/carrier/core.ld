/* The core's exports. The sealed carrier imports each of these without its first letter, so that
 * it never meets the UCX or the environment of the program's own MPI. */
cp_am_recv_data_nbx = core_unsupported;
cp_am_send_nb = ucp_am_send_nb;
cp_am_send_nbx = ucp_am_send_nbx;
cp_cleanup = core_nothing_to_do;
cp_config_read = core_nothing_to_do;
cp_config_release = core_nothing_to_do;
cp_disconnect_nb = ucp_disconnect_nb;
cp_dt_create_generic = ucp_dt_create_generic;
cp_dt_destroy = ucp_dt_destroy;
cp_ep_create = ucp_ep_create;
cp_ep_flush = ucp_ep_flush;
cp_ep_rkey_unpack = ucp_ep_rkey_unpack;
cp_get_nb = ucp_get_nb;
cp_get_nbi = ucp_get_nbi;
cp_init_version = ucp_init_version;
cp_mem_map = ucp_mem_map;
cp_mem_query = ucp_mem_query;
cp_mem_unmap = core_unsupported;
cp_put = ucp_put;
cp_put_nb = ucp_put_nb;
cp_put_nbi = ucp_put_nbi;
cp_request_cancel = ucp_request_cancel;
cp_request_check_status = ucp_request_check_status;
cp_request_free = ucp_request_free;
cp_request_is_completed = ucp_request_is_completed;
cp_request_release = ucp_request_release;
cp_rkey_buffer_release = core_unsupported;
cp_rkey_destroy = core_unsupported;
cp_rkey_pack = core_unsupported;
cp_tag_msg_recv_nbx = ucp_tag_msg_recv_nbx;
cp_tag_probe_nb = ucp_tag_probe_nb;
cp_tag_recv_nbx = ucp_tag_recv_nbx;
cp_tag_send_nbx = ucp_tag_send_nbx;
cp_tag_send_sync_nbx = ucp_tag_send_sync_nbx;
cp_worker_create = ucp_worker_create;
cp_worker_destroy = ucp_worker_destroy;
cp_worker_flush_nb = core_nothing_to_do;
cp_worker_get_address = ucp_worker_get_address;
cp_worker_progress = ucp_worker_progress;
cp_worker_query = ucp_worker_query;
cp_worker_release_address = ucp_worker_release_address;
cp_worker_set_am_handler = ucp_worker_set_am_handler;
cp_worker_set_am_recv_handler = ucp_worker_set_am_recv_handler;
cs_status_string = ucs_status_string;
ched_yield = core_yield;
etenv = core_getenv;
wloc_topology_load = core_no_topology;

/* For a site whose glibc is older than 2.33, and so has none of these. */
fstat = core_fstat;
lstat = core_lstat;
stat = core_stat;

VERSION {
    { global: cp_*; cs_*; ched_yield; etenv; wloc_*; PMPI_*; core_attach; fstat; lstat; stat; local: *; };
}
