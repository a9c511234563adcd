/* The job and multiJob documents of Globus Toolkit 4. */
#include "common/util/memory.h"
#include "rsl/xml/document.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

/* GT4's own port and its default scheduler stand for an agent's default port and service. */
static char *contact_of(const char *address, const char *scheduler)
{
    const char *scheme_end = strstr(address, "://"), *host = scheme_end ? scheme_end + 3 : address;
    const char *own_port = ":8443";
    size_t length = strcspn(host, "/");
    bool is_default = !*scheduler || strcasecmp(scheduler, "fork") == 0;

    if (length > strlen(own_port)
        && strncmp(host + length - strlen(own_port), own_port, strlen(own_port)) == 0)
        length -= strlen(own_port);
    char *contact = xasprintf("%.*s%s%s", (int)length, host, is_default ? "" : "/jobmanager-",
                              is_default ? "" : scheduler);
    for (char *letter = contact; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return contact;
}

static int check_reference(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {{"ResourceID", rule_part, nullptr}, {}};

    return element_check_single(document, node) < 0
               ? -1
               : rules_apply_to_children(document, node, rules);
}

static int write_endpoint(struct document *document, const xmlNode *node, const char *attribute)
{
    static const struct rule rules[] = {
        {"Address", rule_part, nullptr},
        {"ReferenceProperties", check_reference, nullptr},
        {"ReferenceParameters", check_reference, nullptr},
        {.element = "PortType"},
        {.element = "ServiceName"},
        {.element = "Metadata"},
        {},
    };
    const xmlNode *address_node = element_require(document, node, "Address");
    const xmlNode *reference = element_child(node, "ReferenceProperties");

    if (!address_node || rules_apply_to_children(document, node, rules) < 0)
        return -1;
    const xmlNode *resource = element_child(
        reference ? reference : element_child(node, "ReferenceParameters"), "ResourceID");
    char *address = element_text(address_node);
    char *scheduler = resource ? element_text(resource) : xstrdup("");
    char *contact = contact_of(address, scheduler);
    document_line(document, address_node, "(%s =", attribute);
    document_value(document, contact);
    fputc(')', document->out);
    free(contact);
    free(scheduler);
    free(address);
    return 0;
}

static int write_variable(struct document *document, const xmlNode *node, const char *attribute)
{
    static const struct rule rules[] = {
        {"name", rule_part, nullptr}, {"value", rule_part, nullptr}, {}};
    const xmlNode *name = element_require(document, node, "name");
    const xmlNode *value = element_require(document, node, "value");

    if (!name || !value || rules_apply_to_children(document, node, rules) < 0)
        return -1;
    document_line(document, node, "(%s = (", attribute);
    document_element_value(document, name, false);
    document_element_value(document, value, true);
    fputs("))", document->out);
    return 0;
}

static void write_url(struct document *document, const xmlNode *node)
{
    const char *before_variable = "file:///";
    char *url = element_text(node);

    document_value(document,
                   url + (strstr(url, "file:///${") == url ? strlen(before_variable) : 0));
    free(url);
}

static int write_transfer(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"sourceUrl", rule_part, nullptr},
        {"destinationUrl", rule_part, nullptr},
        {.element = "rftOptions"}, /* they tune GridFTP */
        {},
    };
    const xmlNode *source = element_require(document, node, "sourceUrl");
    const xmlNode *destination = element_require(document, node, "destinationUrl");

    if (!source || !destination || rules_apply_to_children(document, node, rules) < 0)
        return -1;
    bool is_input = element_is(node->parent, "fileStageIn");
    document_line(document, is_input ? source : destination, "(file_stage_%s = (",
                  is_input ? "in" : "out");
    write_url(document, source);
    write_url(document, destination);
    fputs("))", document->out);
    return 0;
}

static int write_deletion(struct document *document, const xmlNode *node, const char *attribute)
{
    static const struct rule rules[] = {{"file", rule_part, nullptr}, {}};
    const xmlNode *file = element_require(document, node, "file");

    if (!file || rules_apply_to_children(document, node, rules) < 0)
        return -1;
    char *url = element_text(file);
    bool is_local = strncmp(url, "file:///", strlen("file:///")) == 0;
    if (is_local) {
        const char *path = url + strlen("file://");
        document_line(document, file, "(%s =", attribute);
        document_value(document, path + (strncmp(path, "/${", 3) == 0));
        fputc(')', document->out);
    }
    free(url);
    return is_local ? 0
                    : document_error(document, file,
                                     "only a site's own files can be removed; write file:///PATH");
}

static int write_staging(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule transfers[] = {
        {"transfer", write_transfer, nullptr},
        {.element = "transferCredentialEndpoint"},
        {.element = "maxAttempts"},
        {},
    };
    static const struct rule deletions[] = {
        {"deletion", write_deletion, "file_clean_up"},
        {.element = "transferCredentialEndpoint"},
        {.element = "maxAttempts"},
        {},
    };

    return rules_apply_to_children(document, node,
                                   element_is(node, "fileCleanUp") ? deletions : transfers);
}

static const struct rule job_rules[] = {
    {"factoryEndpoint", write_endpoint, "resource_manager_contact"},
    {"executable", rule_text, "executable"},
    {"directory", rule_text, "directory"},
    {"argument", rule_list, "arguments"},
    {"environment", write_variable, "environment"},
    {"stdin", rule_text, "stdin"},
    {"stdout", rule_text, "stdout"},
    {"stderr", rule_text, "stderr"},
    {"count", rule_text, "count"},
    {"libraryPath", rule_list, "library_path"},
    {"hostCount", rule_text, "host_count"},
    {"project", rule_text, "project"},
    {"queue", rule_text, "queue"},
    {"maxTime", rule_text, "max_time"},
    {"maxWallTime", rule_text, "max_wall_time"},
    {"maxCpuTime", rule_text, "max_cpu_time"},
    {"maxMemory", rule_text, "max_memory"},
    {"minMemory", rule_text, "min_memory"},
    {"jobType", rule_text, "job_type"},
    {"localUserId", rule_text, "username"},
    {"fileStageIn", write_staging, nullptr},
    {"fileStageOut", write_staging, nullptr},
    {"fileCleanUp", write_staging, nullptr},
    /* gridrun delegates a credential by itself. */
    {.element = "jobCredentialEndpoint"},
    {.element = "stagingCredentialEndpoint"},
    {"holdState", rule_refuse, "a job cannot be held; remove it"},
    {"extensions", rule_refuse, "they are for GT4's scheduler scripts; use --scheduler-arg"},
    {},
};

/* A multiJob's own elements are defaults for its jobs, but its endpoint is no site. */
static int write_defaults(struct document *document, const xmlNode *const *defaults, size_t count,
                          const xmlNode *job)
{
    json_t *own = json_object();
    int result = 0;

    FOR_EACH_ELEMENT (child, job)
        json_object_set_new_nocheck(own, (const char *)child->name, json_true());
    for (size_t i = 0; result == 0 && i < count; i++)
        if (!json_object_get(own, (const char *)defaults[i]->name))
            result = rules_apply(document, defaults[i], job_rules);
    json_decref(own);
    return result;
}

static size_t size_as_text(const xmlNode *node)
{
    xmlOutputBuffer *text = xcheck(xmlAllocOutputBuffer(nullptr));

    xmlNodeDumpOutput(text, node->doc, (xmlNode *)node, 0, 0, "UTF-8");
    size_t size = xmlOutputBufferGetSize(text);
    xmlOutputBufferClose(text);
    return size;
}

static int write_multi_job(struct document *document, const xmlNode *root)
{
    enum { CHILDREN_MAX = 4096 };
    const xmlNode *defaults[CHILDREN_MAX];
    size_t count = 0, size = 0, repeated = 0;

    if (xmlChildElementCount((xmlNode *)root) > CHILDREN_MAX)
        return document_error(document, root,
                              "<multiJob> has more than the limit of %d jobs and defaults",
                              CHILDREN_MAX);
    FOR_EACH_ELEMENT (child, root) {
        if (!element_is(child, "job") && !element_is(child, "factoryEndpoint")) {
            defaults[count++] = child;
            size += size_as_text(child);
        }
    }
    document_line(document, root, "+");
    FOR_EACH_ELEMENT (job, root) {
        if (!element_is(job, "job"))
            continue;
        document_line(document, job, "(&");
        if (write_defaults(document, defaults, count, job) < 0
            || rules_apply_to_children(document, job, job_rules) < 0
            || (!element_child(job, "executable") && !element_child(root, "executable")
                && !element_require(document, job, "executable")))
            return -1;
        fputc(')', document->out);
        if ((repeated += size) > DOCUMENT_MAX_RSL || ftell(document->out) > DOCUMENT_MAX_RSL)
            return document_error(
                document, job,
                "the jobs and their defaults add up to more than the limit of %d MiB",
                DOCUMENT_MAX_RSL >> 20);
    }
    return 0;
}

int gt4_translate(struct document *document, const xmlNode *root)
{
    if (element_is(root, "multiJob"))
        return element_require(document, root, "job") ? write_multi_job(document, root) : -1;
    document_line(document, root, "&");
    if (rules_apply_to_children(document, root, job_rules) < 0)
        return -1;
    return element_require(document, root, "executable") ? 0 : -1;
}
