#include "rsl/xml/document.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "rsl/nearest.h"

#include <stdarg.h>
#include <string.h>

#define BLANKS " \t\r\n"

/* Any other ${NAME} is left as it is, for a shell to read. */
static const struct {
    const char *written, *rsl;
} variables[] = {
    {"${GLOBUS_USER_HOME}", "HOME"},
    {"${GLOBUS_USER_NAME}", "LOGNAME"},
    {"${GLOBUS_LOCATION}", "GLOBUS_LOCATION"},
    {"${GLOBUS_SCRATCH_DIR}", "GRIDRUN_JOB_DIRECTORY"},
    {"${GLOBUS_JOB_ID}", "GLOBUS_GRAM_JOB_ID"},
};

bool element_is(const xmlNode *node, const char *name)
{
    return strcmp((const char *)node->name, name) == 0;
}

const xmlNode *element_child(const xmlNode *parent, const char *name)
{
    FOR_EACH_ELEMENT (child, parent) {
        if (element_is(child, name))
            return child;
    }
    return nullptr;
}

const xmlNode *element_require(struct document *document, const xmlNode *parent, const char *name)
{
    const xmlNode *child = element_child(parent, name);

    if (!child)
        (void)document_error(document, parent, "<%s> lacks <%s>; add one", parent->name, name);
    return child;
}

int element_check_single(struct document *document, const xmlNode *node)
{
    if (node == element_child(node->parent, (const char *)node->name))
        return 0;
    return document_error(document, node, "<%s> is given twice; remove one", node->name);
}

char *element_text(const xmlNode *node)
{
    char *content = xcheck(xmlNodeGetContent(node));
    const char *start = content + strspn(content, BLANKS);
    size_t length = strlen(start);

    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    char *text = xstrndup(start, length);
    xmlFree(content);
    return text;
}

/* Apply a rule, marking `node` in `_private`. Then refuse any child that is still unmarked. */
static int follow_rule(struct document *document, const xmlNode *node, const struct rule *rule)
{
    ((xmlNode *)node)->_private = document;
    if (!rule->write)
        return 0;
    if (rule->write(document, node, rule->detail) < 0)
        return -1;
    FOR_EACH_ELEMENT (child, node) {
        if (!child->_private)
            return rules_apply(document, child, &(struct rule){});
    }
    return 0;
}

int rules_apply(struct document *document, const xmlNode *node, const struct rule *rules)
{
    struct nearest nearest = {.wrong = (const char *)node->name};

    for (const struct rule *rule = rules; rule->element; rule++)
        if (element_is(node, rule->element))
            return follow_rule(document, node, rule);
    for (const struct rule *rule = rules; rule->element; rule++)
        nearest_offer(&nearest, rule->element);
    (void)document_error(document, node, "<%.100s> is not supported in <%s>", node->name,
                         node->parent->name);
    return nearest_advise(&nearest, "remove it", &document->err);
}

int rules_apply_to_children(struct document *document, const xmlNode *node,
                            const struct rule *rules)
{
    FOR_EACH_ELEMENT (child, node) {
        if (rules_apply(document, child, rules) < 0)
            return -1;
    }
    return 0;
}

void document_line(struct document *document, const xmlNode *node, const char *format, ...)
{
    va_list args;

    fprintf(document->out, "\n(* %ld *) ", xmlGetLineNo(node));
    va_start(args, format);
    vfprintf(document->out, format, args);
    va_end(args);
}

void document_value(struct document *document, const char *text)
{
    fputs(" \"", document->out);
    while (*text) {
        size_t i = *text == '$' ? 0 : COUNT_OF(variables);
        while (i < COUNT_OF(variables) && !text_after(text, variables[i].written))
            i++;
        if (i < COUNT_OF(variables)) {
            fprintf(document->out, "\" # $(%s) # \"", variables[i].rsl);
            text += strlen(variables[i].written);
            continue;
        }
        if (*text == '"')
            fputc('"', document->out);
        fputc(*text++, document->out);
    }
    fputc('"', document->out);
}

void document_element_value(struct document *document, const xmlNode *node, bool keep_blanks)
{
    char *content = xcheck(xmlNodeGetContent(node)), *text = element_text(node);

    document_value(document, keep_blanks ? content : text);
    xmlFree(content);
    free(text);
}

int rule_text(struct document *document, const xmlNode *node, const char *attribute)
{
    document_line(document, node, "(%s =", attribute);
    document_element_value(document, node, false);
    fputc(')', document->out);
    return 0;
}

int rule_list(struct document *document, const xmlNode *node, const char *attribute)
{
    for (const xmlNode *before = node->prev; before; before = before->prev)
        if (before->type == XML_ELEMENT_NODE && xmlStrEqual(before->name, node->name))
            return 0;
    document_line(document, node, "(%s =", attribute);
    FOR_EACH_ELEMENT (item, node->parent) {
        if (xmlStrEqual(item->name, node->name))
            document_element_value(document, item, true);
    }
    fputc(')', document->out);
    return 0;
}

int rule_part(struct document *document, const xmlNode *node, const char *may_repeat)
{
    return may_repeat ? 0 : element_check_single(document, node);
}

int rule_hint(struct document *document, const xmlNode *node, const char *reason)
{
    document_line(document, node, "(note = \"<%s> has no effect; %s\")", node->name, reason);
    FOR_EACH_ELEMENT (child, node)
        ((xmlNode *)child)->_private = document;
    return 0;
}

int rule_refuse(struct document *document, const xmlNode *node, const char *reason)
{
    return document_error(document, node, "<%s> is not supported: %s", node->name, reason);
}
