#include "launcher/check/findings.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "launcher/tools/table.h"

#include <stdio.h>
#include <string.h>

enum { JSON_VERSION = 1 };

/* The advice is for a failure whose own message has none. */
static const struct {
    const char *key, *title, *advice;
} layers[] = {
    [LAYER_NAME] = {"name", "name", "check the contact"},
    [LAYER_PORT] = {"port", "port", "check the contact and any firewall"},
    [LAYER_TLS] = {"tls", "TLS", "check that you and the site trust each other's CA"},
    [LAYER_LOGIN] = {"login", "ssh login", "check that plain ssh to the site works"},
    [LAYER_MAPPING] = {"mapping", "mapping", "tell the site's administrator"},
    [LAYER_CLOCK] = {"clock", "clock", "set both clocks by NTP"},
    [LAYER_CREDENTIAL] = {"credential", "credential", "make a new proxy with gridproxy init"},
    [LAYER_STAGING] = {"staging", "staging", "check the site's spool, and your quota there"},
    [LAYER_BACKEND] = {"backend", "back end",
                       "check the site's nodes and scheduler, and any --setup"},
    [LAYER_SITE_MPI] = {"site-mpi", "MPI within the site",
                        "try the site's own mpiexec, or choose another MPI with --setup"},
    [LAYER_CROSS_MPI] = {"cross-mpi", "MPI across sites",
                         "see how the sites link with gridrun --explain"},
    [LAYER_SPEED] = {"speed", "latency and rate",
                     "check that the path between the sites carries full-sized packets"},
    [LAYER_VENDOR_ROUTE] = {"vendor-route", "the site's MPI alone", nullptr},
    [LAYER_TCP_ROUTE] = {"tcp-route", "the TCP route alone", nullptr},
    [LAYER_CARRIER] = {"carrier", "the carrier alone", nullptr},
    [LAYER_TRANSLATION] = {"translation", "the translation to the carrier", nullptr},
    [LAYER_MIXED_ROUTES] = {"mixed-routes", "mixed routes", nullptr},
    [LAYER_COLLECTIVES] = {"collectives", "gridrun's collectives", nullptr},
    [LAYER_SHARED] = {"shared", "the program, or what all routes share", nullptr},
};

static const char *const result_names[] = {"skip", "pass", "fail"};

const char *findings_title(enum layer layer)
{
    return layers[layer].title;
}

json_t *findings_name_sites(const char *first, const char *second)
{
    json_t *sites = json_array();

    if (first)
        json_array_append_new(sites, json_text(first));
    if (second)
        json_array_append_new(sites, json_text(second));
    return sites;
}

struct finding *findings_add(struct findings *findings, enum layer layer, json_t *sites,
                             enum result result, const char *detail)
{
    struct finding *finding = ARRAY_APPEND(findings->items, findings->count);

    *finding = (struct finding){layer, result, sites, xstrdup(detail), 0, 0};
    return finding;
}

size_t findings_count(const struct findings *findings, enum layer from, enum layer to,
                      enum result result)
{
    size_t count = 0;

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->layer >= from && finding->layer <= to && finding->result == result)
            count++;
    }
    return count;
}

const struct finding *findings_fault(const struct findings *findings)
{
    const struct finding *lowest = nullptr;

    if (findings->verdict.result == RESULT_FAIL)
        return &findings->verdict;
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->result == RESULT_FAIL && (!lowest || finding->layer < lowest->layer))
            lowest = finding;
    }
    return lowest;
}

static const char *find_advice(const struct finding *finding)
{
    const char *advice = nullptr;

    for (const char *at = finding->detail;
         finding->result == RESULT_FAIL && (at = strstr(at, "; "));)
        advice = at += strlen("; ");
    return advice;
}

/* The detail without its advice. */
static json_t *describe_cause(const struct finding *finding)
{
    const char *advice = find_advice(finding);
    char *cause = advice
                      ? xstrndup(finding->detail, (size_t)(advice - finding->detail) - strlen("; "))
                      : xstrdup(finding->detail);
    json_t *json = json_text(cause);

    free(cause);
    return json;
}

static json_t *describe_advice(const struct finding *finding)
{
    const char *advice = find_advice(finding);

    return json_text(advice ? advice : layers[finding->layer].advice);
}

static json_t *describe_place(const struct finding *finding)
{
    struct error place = {"all sites"};

    for (size_t i = 0; i < json_array_size(finding->sites); i++)
        error_format(&place, "%s%s%s", i ? place.text : "", i ? ", " : "",
                     json_string_value(json_array_get(finding->sites, i)));
    return json_text(place.text);
}

/* Print through table_print(), which removes control characters from a site's text. */
static void print_fault(const struct finding *fault)
{
    json_t *rows =
        json_pack("[{ss so} {ss so} {ss so}]", "label", "Where:", "text", describe_place(fault),
                  "label", "Cause:", "text", describe_cause(fault), "label", "What to do:", "text",
                  describe_advice(fault));

    table_print(
        (const struct column[]){{"At fault:", "label"}, {layers[fault->layer].title, "text"}, {}},
        rows);
    json_decref(rows);
}

void findings_print_table(const struct findings *findings)
{
    static const struct column columns[] = {
        {"WHERE", "where"}, {"LAYER", "layer"}, {"RESULT", "result"}, {"DETAIL", "detail"}, {},
    };
    const struct finding *fault = findings_fault(findings);
    json_t *rows = json_array();

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_array_append_new(
            rows, json_pack("{so ss ss so}", "where", describe_place(finding), "layer",
                            layers[finding->layer].title, "result",
                            finding->result == RESULT_FAIL ? "FAIL" : result_names[finding->result],
                            "detail", describe_cause(finding)));
    }
    table_print(columns, rows);
    json_decref(rows);
    putchar('\n');
    if (fault)
        print_fault(fault);
    else
        puts("All checks passed.");
}

static json_t *describe_finding(const struct finding *finding)
{
    json_t *json =
        json_pack("{ss sO ss so}", "layer", layers[finding->layer].key, "sites", finding->sites,
                  "result", result_names[finding->result], "detail", describe_cause(finding));

    if (finding->layer == LAYER_SPEED && finding->result == RESULT_PASS)
        json_object_update_new(json, json_pack("{sf sf}", "latency_seconds", finding->latency,
                                               "bytes_per_second", finding->rate));
    return json;
}

static json_t *describe_fault(const struct finding *fault)
{
    if (!fault)
        return json_null();
    return json_pack("{ss sO so so}", "layer", layers[fault->layer].key, "sites", fault->sites,
                     "cause", describe_cause(fault), "advice", describe_advice(fault));
}

void findings_print_json(const struct findings *findings)
{
    const struct finding *fault = findings_fault(findings);
    json_t *checks = json_array();

    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(checks, describe_finding(&findings->items[i]));
    json_t *json =
        json_pack("{si sb so ss? so}", "version", JSON_VERSION, "passed", !fault, "fault",
                  describe_fault(fault), "tester", findings->tester, "checks", checks);
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(json);
}

static void finding_clear(struct finding *finding)
{
    json_decref(finding->sites);
    free(finding->detail);
}

void findings_truncate(struct findings *findings, size_t count)
{
    while (findings->count > count)
        finding_clear(&findings->items[--findings->count]);
}

void findings_clear(struct findings *findings)
{
    findings_truncate(findings, 0);
    free(findings->items);
    finding_clear(&findings->verdict);
    *findings = (struct findings){};
}
