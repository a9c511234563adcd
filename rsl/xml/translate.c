#include "rsl/xml/translate.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "rsl/source.h"
#include "rsl/xml/document.h"

#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <string.h>

enum { ATTRIBUTES_MAX = 256 };

static void keep_first_error(void *context, const xmlError *error)
{
    struct document *document = ((xmlParserCtxt *)context)->_private;

    if (error->level < XML_ERR_ERROR || document->err.text[0])
        return;
    document->error_line = error->line;
    if (strstr(error->message, "XML_PARSE_HUGE"))
        error_format(&document->err,
                     "elements are nested more than %u deep; check that each is closed",
                     xmlParserMaxDepth);
    else
        error_format(&document->err, "this is not well-formed XML: %.*s",
                     (int)strcspn(error->message, "\n"), error->message);
}

/* No job description has a DTD, and without one there are no entities to fetch or expand. */
static void refuse_doctype(void *context, const xmlChar *, const xmlChar *, const xmlChar *)
{
    xmlParserCtxt *parser = context;
    struct document *document = parser->_private;

    document->error_line = parser->input->line;
    error_format(&document->err, "a job description cannot have a DOCTYPE; remove it");
    xmlStopParser(parser);
}

static int translate_root(struct document *document, const xmlNode *root)
{
    if (element_is(root, "JobDefinition"))
        return jsdl_translate(document, root);
    if (element_is(root, "job") || element_is(root, "multiJob"))
        return gt4_translate(document, root);
    return document_error(document, root,
                          "<%.100s> is not a job; the document must be JSDL's <JobDefinition>, or "
                          "GT4's <job> or <multiJob>",
                          root->name);
}

/* libxml2 takes time that grows with the square of a tag's attributes, so they are counted first.
 */
static int check_attributes(struct document *document, const char *bytes, size_t size)
{
    bool in_tag = false;
    char quote = 0;
    int count = 0;

    document->error_line = 1;
    for (const char *at = bytes; at < bytes + size; at++) {
        if (*at == '\n')
            document->error_line++;
        if (*at == '<') {
            in_tag = at[1] != '!';
            quote = 0;
            count = 0;
        } else if (quote) {
            if (*at == quote)
                quote = 0;
        } else if (*at == '>') {
            in_tag = false;
        } else if (in_tag && (*at == '"' || *at == '\'')) {
            quote = *at;
            if (++count > ATTRIBUTES_MAX)
                return error_set(&document->err,
                                 "an element has more than the limit of %d attributes; remove some",
                                 ATTRIBUTES_MAX);
        }
    }
    return 0;
}

static int translate(struct document *document, const char *bytes, size_t size)
{
    xmlParserCtxt *parser = xcheck(xmlNewParserCtxt());
    int result = -1;

    parser->_private = document;
    parser->sax->serror = (xmlStructuredErrorFunc)keep_first_error;
    parser->sax->comment = nullptr;
    parser->sax->processingInstruction = nullptr;
    parser->sax->internalSubset = refuse_doctype;
    xmlDoc *tree = xmlCtxtReadMemory(parser, bytes, (int)size, nullptr, nullptr,
                                     XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES);
    if (!document->err.text[0] && tree)
        result = translate_root(document, xmlDocGetRootElement(tree));
    else if (!document->err.text[0])
        error_format(&document->err, "this is not well-formed XML");
    xmlFreeDoc(tree);
    xmlFreeParserCtxt(parser);
    return result;
}

static void locate_error(struct document *document, const char *name, char *bytes, size_t size)
{
    char *marker = xasprintf("(* %ld *)", document->error_line);
    struct error not_text;

    if (file_clean_text(bytes, size, &not_text) == 0)
        source_locate(&(struct source){name, marker, bytes}, marker, &document->err);
    else
        error_prefix(&document->err, "%s:%ld", name, document->error_line);
    free(marker);
}

char *translate_xml(const char *name, char *bytes, size_t size, struct error *err)
{
    char *rsl = nullptr;
    size_t rsl_size = 0;
    struct document document = {.out = xcheck(open_memstream(&rsl, &rsl_size))};
    int result =
        check_attributes(&document, bytes, size) < 0 ? -1 : translate(&document, bytes, size);

    fputc('\n', document.out);
    fclose(document.out);
    if (result == 0)
        return rsl;
    locate_error(&document, name, bytes, size);
    *err = document.err;
    free(rsl);
    return nullptr;
}
