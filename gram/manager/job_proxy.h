/* The limited proxy that the user delegates to a job. The manager holds it in memory only. */
#ifndef GRAM_MANAGER_JOB_PROXY_H
#define GRAM_MANAGER_JOB_PROXY_H

#include "gram/manager/site_job.h"

/* Makes the key, or fails the job. A user who came through ssh delegates nothing. */
struct job_proxy *job_proxy_create(struct site_job *job);

/* The public key for the user to sign; nullptr once the key is wiped. */
const char *job_proxy_request(const struct job_proxy *proxy);

/* True while the ranks must wait for the signed proxy. */
bool job_proxy_is_awaited(const struct job_proxy *proxy);

/* Take the signed chain. */
int job_proxy_accept(struct job_proxy *proxy, const char *chain, struct error *err);

/* The text of a proxy file; nullptr until the user has signed, and once it is wiped. */
const char *job_proxy_text(const struct job_proxy *proxy);

void job_proxy_wipe(struct job_proxy *proxy);

/* Accepts nullptr. */
void job_proxy_destroy(struct job_proxy *proxy);

#endif
