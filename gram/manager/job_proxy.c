#include "gram/manager/job_proxy.h"

#include "common/util/memory.h"
#include "proxy/delegation.h"
#include "proxy/pem.h"

struct job_proxy {
    struct site_job *job;
    EVP_PKEY *key;
    char *request, *text;
};

struct job_proxy *job_proxy_create(struct site_job *job)
{
    struct job_proxy *proxy = xcalloc(1, sizeof *proxy);

    proxy->job = job;
    if (job->start.login->kind == SITE_AGENT)
        proxy->key = delegation_request(job->config->rsa_delegation, &proxy->request);
    return proxy;
}

const char *job_proxy_request(const struct job_proxy *proxy)
{
    return proxy->request;
}

bool job_proxy_is_awaited(const struct job_proxy *proxy)
{
    return proxy->key && !proxy->text && !proxy->job->start.submission->unattended;
}

static void replace_secret(struct job_proxy *proxy, char *text)
{
    secret_free(proxy->text);
    proxy->text = text;
}

int job_proxy_accept(struct job_proxy *proxy, const char *chain, struct error *err)
{
    if (!proxy->key)
        return error_set(err, "the job has ended");
    char *text = delegation_accept(proxy->key, chain, err);
    if (!text)
        return -1;
    replace_secret(proxy, text);
    return 0;
}

const char *job_proxy_text(const struct job_proxy *proxy)
{
    return proxy->text;
}

void job_proxy_wipe(struct job_proxy *proxy)
{
    replace_secret(proxy, nullptr);
    EVP_PKEY_free(proxy->key);
    free(proxy->request);
    proxy->key = nullptr;
    proxy->request = nullptr;
}

void job_proxy_destroy(struct job_proxy *proxy)
{
    if (proxy)
        job_proxy_wipe(proxy);
    free(proxy);
}
