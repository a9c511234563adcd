/* gridadmin revoke and crl */
#include "proxy/tools/gridadmin.h"

#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "proxy/pem.h"
#include "proxy/tools/passphrase.h"
#include "proxy/trust.h"

enum { CRL_DAYS = 365 };

static const struct option_spec options[] = {
    CA_OPTION,
    {.name = "days", .value = "N", .help = "how long the CRL lasts (365)"},
    PWSTDIN_OPTION,
    {},
};

static int publish(const struct invocation *call, X509 *revoked, struct error *err)
{
    struct authority *authority;
    time_t expiry;

    if (option_expiry(call, CRL_DAYS, &expiry, err) < 0
        || !(authority = option_authority(call, err)))
        return -1;
    int result = authority_publish_crl(authority, revoked, expiry, err);
    char *path = trust_path(authority->trust,
                            X509_get_subject_name(authority->credential->certificate), "r0");
    if (result == 0)
        log_line("wrote %s; copy it into every trust folder now, and a fresh one before %.10s",
                 path, time_format((double)expiry).text);
    free(path);
    authority_close(authority);
    return result;
}

static int run_revoke(const struct invocation *call, struct error *err)
{
    STACK_OF(X509) *certificates = pem_load_certificates(call->operands[0], err);
    int result = certificates ? publish(call, sk_X509_value(certificates, 0), err) : -1;

    pem_free_certificates(certificates);
    return result;
}

static int run_crl(const struct invocation *call, struct error *err)
{
    return publish(call, nullptr, err);
}

const struct subcommand revoke_command = {
    .name = "revoke",
    .operands = "CERT",
    .summary = "Revoke a certificate, and write a CRL that says so.",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .run = run_revoke,
};

const struct subcommand crl_command = {
    .name = "crl",
    .operands = "",
    .summary = "Write a fresh CRL into the CA's trust folder.",
    .options = options,
    .run = run_crl,
};
