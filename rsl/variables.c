#include "rsl/variables.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/job.h"
#include "rsl/nearest.h"
#include "rsl/template.h"

#include <string.h>

/* These stay in templates, for the site to fill in. */
static const char *const site_variables[] = {
    "HOME",
    "LOGNAME",
    "GLOBUS_ID",
    "GLOBUS_LOCATION",
    "GLOBUS_HOST_MANUFACTURER",
    "GLOBUS_HOST_CPUTYPE",
    "GLOBUS_HOST_OSNAME",
    "GLOBUS_HOST_OSVERSION",
    "GLOBUS_GATEKEEPER_HOST",
    "GLOBUS_GATEKEEPER_PORT",
    "GLOBUS_GATEKEEPER_SUBJECT",
    "GLOBUS_GRAM_JOB_CONTACT",
    "GLOBUS_GRAM_JOB_ID",
    VARIABLE_SCRATCH,
    VARIABLE_JOB_DIRECTORY,
    VARIABLE_SITE,
};

struct scope {
    json_t *templates; /* by name */
    const struct scope *outer;
};

struct resolver {
    const struct source *source;
    size_t bytes; /* expanded so far; limited, since each variable can double another */
    struct error *err;
};

#define fail(resolver, node, ...)                                                                  \
    source_error((resolver)->source, (node)->at, (resolver)->err, __VA_ARGS__)

static void define(struct scope *scope, const char *name, const char *template)
{
    json_object_set_new_nocheck(scope->templates, name, json_string_nocheck(template));
}

static const char *look_up(const struct scope *scope, const char *name)
{
    for (; scope; scope = scope->outer) {
        const json_t *template = json_object_get(scope->templates, name);
        if (template)
            return json_string_value(template);
    }
    return nullptr;
}

static int refuse_undefined(struct resolver *resolver, const struct scope *scope,
                            const struct rsl_node *variable)
{
    struct nearest nearest = {.wrong = variable->children[0].text};
    const char *name;
    json_t *template;

    for (; scope; scope = scope->outer)
        json_object_foreach (scope->templates, name, template)
            nearest_offer(&nearest, name);
    error_format(resolver->err, "the variable $(%.100s) is not defined", nearest.wrong);
    nearest_advise(&nearest, "define it first, with (rsl_substitution=(NAME value))",
                   resolver->err);
    return source_locate(resolver->source, variable->at, resolver->err);
}

/* Takes `template`. */
static void become_text(struct rsl_node *node, char *template)
{
    struct rsl_node text = {.kind = NODE_TEXT, .at = node->at, .touches = node->touches};

    tree_clear(node);
    *node = text;
    node->text = template;
}

static char *join(const struct rsl_node *texts, size_t count)
{
    size_t size = 1;

    for (size_t i = 0; i < count; i++)
        size += strlen(texts[i].text);
    char *joined = xcalloc(size, 1), *end = joined;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, texts[i].text);
    return joined;
}

void variables_join_touching(struct rsl_node *node, size_t keep)
{
    if (node->count <= keep)
        return;
    struct rsl_node *first = &node->children[keep - 1];
    size_t count = node->count - keep + 1;
    for (size_t i = 0; i < count; i++)
        if (first[i].kind != NODE_TEXT || (i > 0 && !first[i].touches))
            return;
    become_text(first, join(first, count));
    while (node->count > keep)
        tree_clear(&node->children[--node->count]);
}

static bool is_texts(const struct rsl_node *node, size_t most)
{
    for (size_t i = 0; i < node->count; i++)
        if (node->children[i].kind != NODE_TEXT)
            return false;
    return node->count <= most;
}

static int substitute(struct resolver *resolver, const struct scope *scope,
                      struct rsl_node *variable)
{
    if (!is_texts(variable, 2))
        return fail(resolver, variable, "a variable is written $(NAME) or $(NAME default)");
    const char *template = look_up(scope, variable->children[0].text);
    if (!template && variable->count == 1)
        return refuse_undefined(resolver, scope, variable);
    if (!template)
        template = variable->children[1].text;
    if ((resolver->bytes += strlen(template)) > JOB_MAX_BYTES / 4)
        return fail(resolver, variable, "the variables expand to more than the limit of %s",
                    size_format(JOB_MAX_BYTES / 4).text);
    become_text(variable, xstrdup(template));
    return 0;
}

static int resolve_value(struct resolver *resolver, const struct scope *scope,
                         struct rsl_node *value)
{
    for (size_t i = 0; i < value->count; i++)
        if (resolve_value(resolver, scope, &value->children[i]) < 0)
            return -1;
    if (value->kind == NODE_TEXT)
        become_text(value, template_quote(value->text));
    else if (value->kind == NODE_CONCAT)
        become_text(value, join(value->children, value->count));
    else if (value->kind == NODE_SEQUENCE)
        variables_join_touching(value, 2);
    else if (value->kind == NODE_VARIABLE)
        return substitute(resolver, scope, value);
    return 0;
}

static int apply_substitution(struct resolver *resolver, struct scope *scope,
                              struct rsl_node *relation)
{
    if (strcmp(relation->sign, "=") != 0)
        return fail(resolver, relation, "rsl_substitution takes =, not %s", relation->sign);
    for (size_t i = 0; i < relation->count; i++) {
        struct rsl_node *pair = &relation->children[i];
        if (resolve_value(resolver, scope, pair) < 0)
            return -1;
        if (pair->count != 2 || !is_texts(pair, 2))
            return fail(resolver, pair, "rsl_substitution takes pairs, as in (NAME value)");
        const char *name = pair->children[0].text, *template = pair->children[1].text;
        const char *old = json_string_value(json_object_get(scope->templates, name));
        if (old && strcmp(old, template) != 0)
            return fail(resolver, pair, "$(%.100s) already has another value; remove one", name);
        define(scope, name, template);
    }
    return 0;
}

static bool is_substitution(const struct rsl_node *node)
{
    if (node->kind != NODE_RELATION)
        return false;
    char *name = tree_plain_name(node->text);
    bool matches = strcmp(name, "rslsubstitution") == 0;
    free(name);
    return matches;
}

static void remove_substitutions(struct rsl_node *request)
{
    size_t kept = 0;

    for (size_t i = 0; i < request->count; i++) {
        if (is_substitution(&request->children[i]))
            tree_clear(&request->children[i]);
        else
            request->children[kept++] = request->children[i];
    }
    request->count = kept;
}

static int resolve_request(struct resolver *resolver, struct scope *outer, struct rsl_node *request)
{
    if (is_substitution(request))
        return apply_substitution(resolver, outer, request);
    if (request->kind == NODE_RELATION)
        return resolve_value(resolver, outer, request);
    struct scope scope = {json_object(), outer};
    int result = 0;
    for (size_t i = 0; result == 0 && i < request->count; i++)
        result = resolve_request(resolver, &scope, &request->children[i]);
    json_decref(scope.templates);
    remove_substitutions(request);
    return result;
}

int variables_resolve(const struct source *source, struct rsl_node *root, const char *here,
                      struct error *err)
{
    struct resolver resolver = {.source = source, .err = err};
    struct scope built_in = {json_object(), nullptr};
    char *folder = template_quote(here);
    char *template = xasprintf(TEMPLATE_OF(VARIABLE_SUBMIT_HOST) "%s", folder);

    define(&built_in, "HERE", template);
    define(&built_in, VARIABLE_SUBMIT_HOST, TEMPLATE_OF(VARIABLE_SUBMIT_HOST));
    /* GRAM cached these streams for the client, as a site does with all terminal output. */
    define(&built_in, "GLOBUS_CACHED_STDOUT", TEMPLATE_OF(VARIABLE_SUBMIT_HOST) "/dev/stdout");
    define(&built_in, "GLOBUS_CACHED_STDERR", TEMPLATE_OF(VARIABLE_SUBMIT_HOST) "/dev/stderr");
    define(&built_in, VARIABLE_CARRIAGE_RETURN, "\r");
    for (size_t i = 0; i < COUNT_OF(site_variables); i++) {
        free(template);
        template = xasprintf("$(%s)", site_variables[i]);
        define(&built_in, site_variables[i], template);
    }
    int result = resolve_request(&resolver, &built_in, root);
    json_decref(built_in.templates);
    free(template);
    free(folder);
    return result;
}
