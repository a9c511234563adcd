/* gridadmin site */
#include "proxy/tools/gridadmin.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "proxy/key.h"
#include "proxy/tools/passphrase.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { HOST_DAYS = 5 * 365, DEFAULT_PORT = 2119 };

static const struct option_spec options[] = {
    CA_OPTION,
    {.name = "name", .value = "N", .help = "what messages call the site", .required = true},
    {.name = "host",
     .value = "H",
     .help = "a name or address that users reach it by; repeatable",
     .required = true},
    {.name = "port", .value = "P", .help = "the port to listen on (2119)"},
    {.name = "personal", .help = "run jobs under the agent's own account, without root"},
    {.name = "backend",
     .value = "B",
     .help = "how jobs get nodes: fork (the default), ssh or slurm"},
    {.name = "nodes", .value = "LIST", .help = "for ssh: nodes and slots, as \"n01:16 n02:16\""},
    {.name = "days", .value = "N", .help = "how long the host certificate lasts (1825)"},
    PWSTDIN_OPTION,
    {},
};

struct site_folder {
    struct strv hosts;
    long port;
    time_t expiry;
    char *config, *certificate, *key, *trust, *gridmap;
};

/* The value goes into agent.conf, where it must stay one setting. */
static int check_setting(const struct invocation *call, const char *option, const char *allowed,
                         struct error *err)
{
    const char *value = option_value(call, option);

    for (const char *at = value; at && *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(allowed, *at))
            return error_set(err, "--%s cannot be \"%s\"; use letters, digits and any of \"%s\"",
                             option, value, allowed);
    return 0;
}

static int read_options(const struct invocation *call, struct site_folder *site, struct error *err)
{
    if (check_setting(call, "name", "._-", err) < 0 || check_setting(call, "backend", "_-", err) < 0
        || check_setting(call, "nodes", " ._-:,@[]", err) < 0
        || option_number(call, "port", 0, UINT16_MAX, &site->port, err) < 0
        || option_expiry(call, HOST_DAYS, &site->expiry, err) < 0)
        return -1;
    return option_hosts(call, &site->hosts, err);
}

static void write_job_manager(const struct invocation *call, FILE *out)
{
    const char *backend = option_value(call, "backend"), *nodes = option_value(call, "nodes");

    fprintf(out, "\n[jobmanager]\nbackend = %s\n", backend ? backend : "fork");
    if (nodes)
        fprintf(out, "nodes = %s\n", nodes);
    else if (backend && strcmp(backend, "ssh") == 0)
        fputs("; List the nodes and their slots:\n; nodes = n01:16 n02:16\n", out);
}

static int save_config(const struct invocation *call, const struct site_folder *site,
                       struct error *err)
{
    char *text = nullptr;
    size_t size;
    FILE *out = xcheck(open_memstream(&text, &size));

    fputs(
        "; A relative path is taken from this file's folder. Test edits with gridagent --check.\n",
        out);
    fprintf(out, "[site]\nname = %s\n", option_value(call, "name"));
    if (site->port != DEFAULT_PORT)
        fprintf(out, "listen = %ld\n", site->port);
    fputs("certificate = hostcert.pem\nkey = hostkey.pem\n", out);
    fputs("trust = certificates\ngridmap = grid-mapfile\n", out);
    fputs(option_value(call, "personal") ? "accounts = self\nspool = spool\n"
                                         : "accounts = mapped\n",
          out);
    write_job_manager(call, out);
    fclose(out);
    int result = file_replace(site->config, text, size, 0644, err);
    free(text);
    return result;
}

static int create(const struct invocation *call, const struct site_folder *site,
                  const struct authority *authority, struct error *err)
{
    X509_NAME *subject = authority_name_host(authority, site->hosts.items[0], err);
    struct credential *host = xcalloc(1, sizeof *host);
    struct certificate_order order = {.role = CERTIFICATE_HOST,
                                      .subject = subject,
                                      .key = key_create_p256(),
                                      .expiry = site->expiry,
                                      .hosts = &site->hosts};
    int result = -1;

    host->key = order.key;
    if (subject && (host->certificate = authority_issue(authority, &order, err))
        && authority_export(authority, site->trust, err) == 0
        && (access(site->gridmap, F_OK) == 0 || file_replace(site->gridmap, "", 0, 0644, err) == 0)
        && credential_save(host, site->certificate, site->key, nullptr, err) == 0)
        result = save_config(call, site, err);
    credential_destroy(host);
    X509_NAME_free(subject);
    return result;
}

static int run(const struct invocation *call, struct error *err)
{
    const char *folder = call->operands[0];
    struct site_folder site = {.port = DEFAULT_PORT,
                               .config = path_join(folder, "agent.conf"),
                               .certificate = path_join(folder, "hostcert.pem"),
                               .key = path_join(folder, "hostkey.pem"),
                               .trust = path_join(folder, "certificates"),
                               .gridmap = path_join(folder, "grid-mapfile")};
    struct authority *authority = nullptr;
    int result = -1;

    if (read_options(call, &site, err) == 0 && credential_check_vacant(site.config, err) == 0
        && credential_check_vacant(site.key, err) == 0 && (authority = option_authority(call, err)))
        result = create(call, &site, authority, err);
    if (result == 0)
        log_line("made %s%s; admit users with gridadmin map, and start gridagent --config %s",
                 site.config,
                 option_value(call, "backend") ? "" : ", whose jobs run on the agent's own host",
                 site.config);
    authority_close(authority);
    strv_clear(&site.hosts);
    free(site.config);
    free(site.certificate);
    free(site.key);
    free(site.trust);
    free(site.gridmap);
    return result;
}

const struct subcommand site_command = {
    .name = "site",
    .operands = "DIR",
    .summary = "Make DIR/agent.conf, a host credential, a trust folder and an empty grid-mapfile.",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .run = run,
};
