/* An XML job description on its way to RSL. Each relation that is written starts a line, after a
 * comment with the line of its element, so that later errors can point there: see rsl/source.h. */
#ifndef RSL_XML_DOCUMENT_H
#define RSL_XML_DOCUMENT_H

#include "common/util/error.h"

#include <libxml/tree.h>
#include <stdio.h>

enum { DOCUMENT_MAX_RSL = 64 << 20 };

struct document {
    FILE *out;
    long error_line;
    struct error err;
};

/* What to do with an element. Namespaces are not compared: real documents are careless of them. */
struct rule {
    const char *element;
    /* nullptr for an element that changes nothing, whatever it holds. */
    int (*write)(struct document *document, const xmlNode *node, const char *detail);
    const char *detail; /* the attribute to write, or the reason to refuse */
};

#define FOR_EACH_ELEMENT(child, parent)                                                            \
    for (const xmlNode *(child) = xmlFirstElementChild((xmlNode *)(parent)); child;                \
         (child) = xmlNextElementSibling((xmlNode *)(child)))

/* Functions that return int give 0, or -1 with the document's error set, as this does. */
#define document_error(document, node, ...)                                                        \
    ((document)->error_line = xmlGetLineNo(node), error_set(&(document)->err, __VA_ARGS__))

bool element_is(const xmlNode *node, const char *name);

/* The first child of that name, or nullptr. Accepts nullptr. */
const xmlNode *element_child(const xmlNode *parent, const char *name);

/* The same, setting the document's error if there is none. */
const xmlNode *element_require(struct document *document, const xmlNode *parent, const char *name);

/* Fails if an earlier sibling has the same name as `node`. */
int element_check_single(struct document *document, const xmlNode *node);

/* The element's text without the blanks around it. To free. */
char *element_text(const xmlNode *node);

/* Apply the rule for `node`, or for each of its children. `rules` ends with a nullptr element. A
 * child that its parent's rule does not handle is refused, so nothing is dropped unseen. */
int rules_apply(struct document *document, const xmlNode *node, const struct rule *rules);
int rules_apply_to_children(struct document *document, const xmlNode *node,
                            const struct rule *rules);

/* Start a line of RSL that stands for `node`. */
void document_line(struct document *document, const xmlNode *node, const char *format, ...)
    PRINTF_LIKE(3);

/* Write " " and `text` as one value, with variables such as ${GLOBUS_USER_HOME} translated. */
void document_value(struct document *document, const char *text);

/* The same for an element's text, with or without the blanks around it. */
void document_element_value(struct document *document, const xmlNode *node, bool keep_blanks);

/* A rule that writes the element's text as the value of `attribute`. */
int rule_text(struct document *document, const xmlNode *node, const char *attribute);

/* A rule that writes the texts of the element and its siblings of that name, as one list. */
int rule_list(struct document *document, const xmlNode *node, const char *attribute);

/* A rule for an element that cannot change the result: the user is told that it has no effect. */
int rule_hint(struct document *document, const xmlNode *node, const char *reason);

/* A rule that refuses the element. */
int rule_refuse(struct document *document, const xmlNode *node, const char *reason);

/* A rule for an element that its parent's rule reads. It may repeat only with RULE_MAY_REPEAT. */
int rule_part(struct document *document, const xmlNode *node, const char *may_repeat);
#define RULE_MAY_REPEAT ""

/* Write the request for a GT4 root element, <job> or <multiJob>. */
int gt4_translate(struct document *document, const xmlNode *root);

/* Write the request for a JSDL root element, <JobDefinition>. */
int jsdl_translate(struct document *document, const xmlNode *root);

#endif
