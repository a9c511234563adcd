#include "launcher/coordinator/local_sites.h"

#include "common/io/address.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "proxy/gsi.h"
#include "proxy/temporary_ca.h"
#include "rsl/template.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char loopback[] = "127.0.0.1";

struct local_sites {
    char *folder, *agent;
    char *login_config; /* of the site that is a bare session */
    int lifeline[2];    /* the agents' stdin: they stop when we are gone */
};

/* Name a site and write its configuration file. Returns the file's path, to free, or nullptr. */
static char *configure(const struct local_sites *sites, struct attempt *attempt, size_t index,
                       struct error *err)
{
    struct plan_site *site = &attempt->run.plan.sites[index];
    char *name = xasprintf("local%zu", index), *path = xasprintf("%s/%s.conf", sites->folder, name);
    char *text = xasprintf("[site]\nname = %s\naccounts = self\ncertificate = hostcert.pem\n"
                           "key = hostkey.pem\ntrust = certificates\ngridmap = grid-mapfile\n"
                           "spool = %s\nworkdir = %s/work\n",
                           name, name, name);

    replace_text(&site->contact, name);
    replace_text(&site->host, xstrdup(loopback));
    replace_text(&attempt->routes[index].contact.service, xstrdup("jobmanager"));
    replace_text(&attempt->routes[index].contact.subject, nullptr);
    if (file_replace(path, text, strlen(text), S_IRUSR, err) < 0)
        replace_text(&path, nullptr);
    free(text);
    return path;
}

/* We make the listening socket, so we can connect without waiting for the agent to start. */
static int start_agent(const struct local_sites *sites, struct attempt *attempt, size_t index,
                       struct error *err)
{
    struct run *run = &attempt->run;
    char *config = configure(sites, attempt, index, err);
    int socket = config ? address_listen(loopback, 0, err) : -1;
    pid_t agent = -1;

    if (socket >= 0) {
        char *const arguments[] = {sites->agent, "--throwaway", "--config", config, nullptr};
        const int fds[] = {sites->lifeline[0], PROCESS_NULL,
                           run->options->verbose ? STDERR_FILENO : PROCESS_NULL, socket};
        run->plan.sites[index].port = address_of_socket(socket).port;
        attempt->routes[index].contact.kind = run->plan.sites[index].kind = SITE_AGENT;
        agent = subprocess_start(&(struct process_spec){.arguments = arguments,
                                                        .environment = environ,
                                                        .fds = fds,
                                                        .fd_count = COUNT_OF(fds)},
                                 err)
                    .pid;
        close(socket);
    }
    free(config);
    return agent < 0 ? -1 : 0;
}

static int start_agents(struct local_sites *sites, struct attempt *attempt, struct error *err)
{
    if (!(sites->agent = path_of_component("gridagent", err))
        || !(attempt->sign_on.credential = throwaway_create(sites->folder, "self", err)))
        return -1;
    if (pipe2(sites->lifeline, O_CLOEXEC) < 0)
        return error_set(err, "cannot make a pipe: %m");
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        if (start_agent(sites, attempt, i, err) < 0)
            return -1;
    char *trust = path_join(sites->folder, "certificates");
    attempt->sign_on.tls = gsi_client_context(attempt->sign_on.credential, trust, err);
    free(trust);
    return attempt->sign_on.tls ? 0 : -1;
}

/* Someone who names no site wants mpiexec's speed, and has no use for a CA, a port or TLS. So the
 * site is a session on a socket pair, as it would be at the far end of ssh. */
static int prepare_login(struct local_sites *sites, struct attempt *attempt, struct error *err)
{
    if (!(sites->login_config = configure(sites, attempt, 0, err)))
        return -1;
    replace_text(&attempt->routes[0].contact.service, xstrdup(CONTACT_HERE_SERVICE));
    attempt->routes[0].contact.kind = attempt->run.plan.sites[0].kind = SITE_THIS_MACHINE;
    attempt->run.plan.sites[0].port = 0;
    attempt->routes[0].local_config = sites->login_config;
    return 0;
}

/* As under mpiexec, ranks start where the caller is. */
static int use_callers_directory(struct job *job, struct error *err)
{
    char *here = getcwd(nullptr, 0);

    if (!here)
        return error_set(err, "cannot tell the current directory: %m; change to one that exists");
    char *quoted = template_quote(here);
    for (size_t i = 0; i < job->subjob_count; i++) {
        char **directory = &job->subjobs[i].directory;
        if (!*directory || strncmp(*directory, "$(", 2) != 0)
            replace_text(directory, *directory ? path_join(quoted, *directory) : xstrdup(quoted));
    }
    free(quoted);
    free(here);
    return 0;
}

static int make_folder(struct local_sites *sites, struct error *err)
{
    char *parent = realpath(folder_for_temporaries(), nullptr);
    char *folder = parent ? path_join(parent, "gridrun-XXXXXX") : nullptr;

    if (folder && mkdtemp(folder))
        sites->folder = xstrdup(folder);
    else
        error_format(err,
                     "cannot make a folder for the local sites: %m; set TMPDIR to a place for it");
    free(folder);
    free(parent);
    return sites->folder ? 0 : -1;
}

static bool uses_other_nodes(const struct job *job)
{
    for (size_t i = 0; i < job->subjob_count; i++)
        if (job->subjobs[i].resources.placement.count)
            return true;
    return false;
}

static int start(struct local_sites *sites, struct attempt *attempt, struct error *err)
{
    const struct run *run = &attempt->run;

    if (use_callers_directory(run->job, err) < 0 || make_folder(sites, err) < 0)
        return -1;
    /* UCX would otherwise listen on every interface. */
    if (!run->options->local_by_default || !uses_other_nodes(run->job))
        setenv("UCX_NET_DEVICES", "lo", false);
    subprocess_adopt_orphans();
    return run->options->local_by_default ? prepare_login(sites, attempt, err)
                                          : start_agents(sites, attempt, err);
}

struct local_sites *local_sites_start(struct attempt *attempt, struct error *err)
{
    struct local_sites *sites = xcalloc(1, sizeof *sites);

    sites->lifeline[0] = sites->lifeline[1] = -1;
    if (start(sites, attempt, err) == 0)
        return sites;
    local_sites_stop(sites);
    return nullptr;
}

void local_sites_stop(struct local_sites *sites)
{
    if (!sites)
        return;
    for (size_t i = 0; i < COUNT_OF(sites->lifeline); i++)
        if (sites->lifeline[i] >= 0)
            close(sites->lifeline[i]);
    subprocess_kill_all();
    if (sites->folder)
        file_remove_tree(sites->folder);
    free(sites->folder);
    free(sites->login_config);
    free(sites->agent);
    free(sites);
}
