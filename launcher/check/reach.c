#include "launcher/check/reach.h"

#include "common/io/dial.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/units.h"
#include "launcher/tools/site_client.h"
#include "protocol/event.h"
#include "proxy/credential.h"

#include <math.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* A proxy is dated back by five minutes, so a site that is further behind refuses a new one. */
static const double SKEW_MAX_SECONDS = 300;
/* A proxy with less left might not last until a job has started. */
static const double LIFETIME_MIN_SECONDS = 600;

struct visit {
    struct check_site *site;
    struct event_base *loop;
    double patience;
    struct site_client *client;
    bool connected;
    struct error why;
};

/* Look the name up in a child process, because getaddrinfo() has no time limit. */
static bool check_name(struct visit *visit)
{
    const char *host = visit->site->contact.host;

    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        struct addrinfo *found;
        signal(SIGALRM, SIG_DFL);
        alarm((unsigned)visit->patience + 1);
        _exit(-getaddrinfo(host, nullptr, nullptr, &found));
    }
    int status = subprocess_wait(pid, INFINITY);
    if (status < 0)
        return check_fail(visit->site, LAYER_NAME, "cannot look %s up: %m; try again", host);
    if (WIFSIGNALED(status))
        return check_fail(visit->site, LAYER_NAME,
                          "no name server answered for %s within %s; check this machine's resolver",
                          host, duration_format(visit->patience).text);
    if (WEXITSTATUS(status))
        return check_fail(visit->site, LAYER_NAME,
                          "cannot look %s up: %s; check its spelling, or give the site a section "
                          "in sites.conf",
                          host, gai_strerror(-WEXITSTATUS(status)));
    return check_pass(visit->site, LAYER_NAME, "%s", host);
}

static void dialled(void *context, int fd, const char *why)
{
    struct visit *visit = context;

    visit->connected = fd >= 0;
    if (visit->connected)
        close(fd);
    else
        error_format(&visit->why, "%s; check the contact, and that gridagent runs there", why);
    event_base_loopbreak(visit->loop);
}

static void dial_timed_out(void *context)
{
    struct visit *visit = context;

    error_format(&visit->why, "no answer within %s; check that no firewall drops that port",
                 duration_format(visit->patience).text);
    event_base_loopbreak(visit->loop);
}

static bool check_port(struct visit *visit)
{
    const struct contact *contact = &visit->site->contact;
    struct dial *dial = dial_start(visit->loop, contact->host, contact->port, dialled, visit);
    struct task *deadline = task_create(visit->loop, dial_timed_out, visit);

    task_after(deadline, visit->patience);
    event_base_dispatch(visit->loop);
    task_destroy(deadline);
    dial_destroy(dial);
    if (!visit->connected)
        return check_fail(visit->site, LAYER_PORT, "cannot connect to port %d: %s", contact->port,
                          visit->why.text);
    return check_pass(visit->site, LAYER_PORT, "%d", contact->port);
}

/* On failure the reason is in `visit`, without the site's name. */
static json_t *ask(struct visit *visit, const char *path)
{
    return site_client_try(visit->client, "GET", path, nullptr, &visit->why);
}

static void learn_name(struct check_site *site, const char *name)
{
    if (!name || !*name)
        return;
    free(site->name);
    site->name = xstrdup(name);
}

static double size_of(double skew)
{
    return skew < 0 ? -skew : skew;
}

/* Only certificates depend on the clock, and a login through ssh uses none. */
static bool judge_clock(struct check_site *site, double ahead)
{
    const char *side = ahead > 0 ? "ahead of" : "behind";
    struct short_text skew = duration_format(size_of(ahead));

    if (size_of(ahead) > SKEW_MAX_SECONDS && site->contact.kind == SITE_AGENT)
        return check_fail(site, LAYER_CLOCK, "the site's clock is %s %s this machine's", skew.text,
                          side);
    if (size_of(ahead) < 1)
        return check_pass(site, LAYER_CLOCK, "within a second");
    return check_pass(site, LAYER_CLOCK, "%s %s this machine's", skew.text, side);
}

static void pass_handshake(struct check_site *site)
{
    if (site->contact.kind != SITE_AGENT)
        check_pass(site, LAYER_LOGIN, "%s", site->contact.host);
    else
        check_pass(site, LAYER_TLS, "each side trusts the other");
}

/* To a site with a wrong clock, a good proxy looks expired or not yet valid. */
static void explain_refusal(struct visit *visit)
{
    struct check_site *site = visit->site;
    const json_t *refusal = site_client_refusal(visit->client);
    const json_t *clock = json_object_get(refusal, "clock");

    learn_name(site, json_get_string(refusal, "site"));
    if (json_get_flag(refusal, "verified")) {
        pass_handshake(site);
        check_fail(site, LAYER_MAPPING, "%s", visit->why.text);
    } else if (!clock || judge_clock(site, json_number_value(clock) - time_now())) {
        check_fail(site, site->contact.kind != SITE_AGENT ? LAYER_LOGIN : LAYER_TLS, "%s",
                   visit->why.text);
    }
}

static bool check_clock(struct check_site *site, const json_t *answer)
{
    const char *text = json_get_string(answer, "time");
    struct tm fields = {};
    const char *fraction = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : nullptr;

    if (!fraction)
        return check_fail(
            site, LAYER_CLOCK,
            "the site does not tell its time; check that it is gridagent that listens there");
    return judge_clock(site, (double)timegm(&fields) + strtod(fraction, nullptr) - time_now());
}

static bool check_credential(struct visit *visit)
{
    struct check_site *site = visit->site;
    const double wanted = MAX(LIFETIME_MIN_SECONDS, site->model->resources.wall_time);
    struct credential *proxy = credential_load_proxy(nullptr, &visit->why);
    double left = proxy ? (double)credential_expiry(proxy) - time_now() : 0;
    /* A limited proxy may ask about the site, but not about jobs. */
    json_t *jobs = proxy ? ask(visit, "/v1/jobs") : nullptr;
    bool may_act = jobs;

    json_decref(jobs);
    credential_destroy(proxy);
    if (!may_act)
        return check_fail(site, LAYER_CREDENTIAL, "%s", visit->why.text);
    if (left < wanted)
        return check_fail(site, LAYER_CREDENTIAL,
                          "your proxy expires in %s, and should last %s; make a longer one with "
                          "gridproxy init -valid H:M",
                          duration_format(left).text, duration_format(wanted).text);
    return check_pass(site, LAYER_CREDENTIAL, "%s left", duration_format(left).text);
}

/* Check the version and draining here: a job refused for them would look like a staging fault. */
static void check_takes_jobs(struct check_site *site, const json_t *answer)
{
    const char *drained = json_get_string(answer, "drained");
    const char *version = json_get_string(answer, "version");

    if (json_get_integer(answer, "protocol") != PROTOCOL_VERSION)
        check_fail(site, LAYER_BACKEND,
                   "the site runs gridrun %s, whose protocol differs from that of %s here; install "
                   "one version on both",
                   version ? version : "?", PACKAGE_VERSION);
    else if (drained)
        check_fail(site, LAYER_BACKEND, "%s", drained);
}

static void check_login(struct visit *visit)
{
    struct check_site *site = visit->site;

    if (!(visit->client = site_client_open(visit->loop, site->model->contact, &visit->why))) {
        check_fail(site, LAYER_CREDENTIAL, "%s", visit->why.text);
        return;
    }
    site_client_set_patience(visit->client, visit->patience);
    json_t *answer = ask(visit, "/v1/site");
    if (!answer) {
        explain_refusal(visit);
        return;
    }
    const char *account = json_get_string(answer, "account");
    learn_name(site, json_get_string(answer, "name"));
    pass_handshake(site);
    check_pass(site, LAYER_MAPPING, "account %s", account ? account : "unknown");
    if (check_clock(site, answer) && (site->contact.kind != SITE_AGENT || check_credential(visit)))
        check_takes_jobs(site, answer);
    json_decref(answer);
}

void reach_check(const struct check *check, struct check_site *site)
{
    struct visit visit = {
        .site = site, .loop = loop_create(), .patience = check->command->options.connect_timeout};

    check_say(check, "site %s: logging in", site->name);
    /* Skip name and port for ssh, which may use an alias or a jump host. */
    if (site->contact.kind != SITE_AGENT || (check_name(&visit) && check_port(&visit)))
        check_login(&visit);
    site_client_destroy(visit.client);
    event_base_free(visit.loop);
}
