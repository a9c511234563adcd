#include "launcher/local_sites.h"

#include "common/address.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/process.h"
#include "proxy/gsi.h"
#include "proxy/throwaway.h"
#include "rsl/template.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char loopback[] = "127.0.0.1";

struct local_sites {
    char *folder, *agent;
    int lifeline[2]; /* the agents' stdin: they stop when we are gone */
};

static void replace(char **text, char *by)
{
    free(*text);
    *text = by;
}

static int write_config(const char *path, const char *name, struct error *err)
{
    char *text = xasprintf("[site]\nname = %s\naccounts = self\ncertificate = hostcert.pem\n"
                           "key = hostkey.pem\ntrust = certificates\ngridmap = grid-mapfile\n"
                           "spool = %s\nworkdir = %s/work\n",
                           name, name, name);
    int result = file_replace(path, text, strlen(text), S_IRUSR, err);

    free(text);
    return result;
}

/* We make the listening socket, so we can connect without waiting for the agent to start. */
static int start_agent(const struct local_sites *sites, struct run *run, size_t index,
                       struct error *err)
{
    struct plan_site *site = &run->plan.sites[index];
    int socket = address_listen(loopback, 0, err);

    if (socket < 0)
        return -1;
    replace(&site->contact, xasprintf("local%zu", index));
    replace(&site->host, xstrdup(loopback));
    site->port = address_of_socket(socket).port;
    replace(&run->routes[index].contact.service, xstrdup("jobmanager"));
    replace(&run->routes[index].contact.subject, NULL);
    run->routes[index].contact.ssh = false;

    char *config = xasprintf("%s/%s.conf", sites->folder, site->contact);
    char *const arguments[] = {sites->agent, "--throwaway", "--config", config, NULL};
    const int fds[] = {sites->lifeline[0], PROCESS_NULL,
                       run->options->verbose ? STDERR_FILENO : PROCESS_NULL, socket};
    int result = write_config(config, site->contact, err);
    if (result == 0
        && process_spawn(&(struct process_spec){NULL, arguments, environ, NULL, fds, COUNT_OF(fds)},
                         err)
               < 0)
        result = -1;
    free(config);
    close(socket);
    return result;
}

/* As under mpiexec, ranks start where the caller is. */
static int use_callers_directory(struct job *job, struct error *err)
{
    char *here = getcwd(NULL, 0);

    if (!here)
        return error_set(err, "cannot tell the current directory: %m; change to one that exists");
    char *quoted = template_quote(here);
    for (size_t i = 0; i < job->subjob_count; i++) {
        char **directory = &job->subjobs[i].directory;
        if (!*directory || strncmp(*directory, "$(", 2) != 0)
            replace(directory, *directory ? path_join(quoted, *directory) : xstrdup(quoted));
    }
    free(quoted);
    free(here);
    return 0;
}

static int make_folder(struct local_sites *sites, struct error *err)
{
    const char *given = getenv("TMPDIR");
    char *parent = realpath(given && *given ? given : "/tmp", NULL);
    char *folder = parent ? path_join(parent, "gridrun-XXXXXX") : NULL;

    if (folder && mkdtemp(folder))
        sites->folder = xstrdup(folder);
    else
        error_format(err,
                     "cannot make a folder for the local sites: %m; set TMPDIR to a place for it");
    free(folder);
    free(parent);
    return sites->folder ? 0 : -1;
}

static int start(struct local_sites *sites, struct run *run, struct error *err)
{
    if (use_callers_directory(run->job, err) < 0
        || !(sites->agent = path_of_component("gridagent", err)) || make_folder(sites, err) < 0
        || !(run->credential = throwaway_create(sites->folder, "self", err)))
        return -1;
    if (pipe2(sites->lifeline, O_CLOEXEC) < 0)
        return error_set(err, "cannot make a pipe: %m");
    /* UCX would otherwise listen on every interface. */
    setenv("UCX_NET_DEVICES", "lo", false);
    process_adopt_orphans();
    for (size_t i = 0; i < run->plan.site_count; i++)
        if (start_agent(sites, run, i, err) < 0)
            return -1;
    char *trust = path_join(sites->folder, "certificates");
    run->tls = gsi_client_context(run->credential, trust, err);
    free(trust);
    return run->tls ? 0 : -1;
}

struct local_sites *local_sites_start(struct run *run, struct error *err)
{
    struct local_sites *sites = xcalloc(1, sizeof *sites);

    sites->lifeline[0] = sites->lifeline[1] = -1;
    if (start(sites, run, err) == 0)
        return sites;
    local_sites_stop(sites);
    return NULL;
}

void local_sites_stop(struct local_sites *sites)
{
    if (!sites)
        return;
    for (size_t i = 0; i < COUNT_OF(sites->lifeline); i++)
        if (sites->lifeline[i] >= 0)
            close(sites->lifeline[i]);
    process_kill_descendants();
    if (sites->folder)
        file_remove_tree(sites->folder);
    free(sites->folder);
    free(sites->agent);
    free(sites);
}
