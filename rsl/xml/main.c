/* gridrun-xml NAME: turns the JSDL or GT4 document on stdin, which messages call NAME, into RSL on
 * stdout. On failure it exits 1, and stdout holds the message instead, for gridrun to print. */
#include "common/file.h"
#include "common/memory.h"
#include "rsl/source.h"
#include "rsl/xml/document.h"

#include <libxml/parser.h>
#include <string.h>
#include <unistd.h>

static void keep_first_error(void *context, const xmlError *error)
{
    struct document *document = ((xmlParserCtxt *)context)->_private;

    if (error->level < XML_ERR_ERROR || document->err.text[0])
        return;
    document->error_line = error->line;
    error_format(&document->err, "this is not well-formed XML: %.*s",
                 (int)strcspn(error->message, "\n"), error->message);
}

/* No job description has a DTD, and without one there are no entities to fetch or expand. */
static void refuse_doctype(void *context, UNUSED const xmlChar *name,
                           UNUSED const xmlChar *external_id, UNUSED const xmlChar *system_id)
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

static int translate(struct document *document, const char *bytes, size_t size)
{
    xmlParserCtxt *parser = xcheck(xmlNewParserCtxt());
    int result = -1;

    parser->_private = document;
    parser->sax->serror = (xmlStructuredErrorFunc)keep_first_error;
    parser->sax->internalSubset = refuse_doctype;
    xmlDoc *tree = xmlCtxtReadMemory(parser, bytes, (int)size, NULL, NULL,
                                     XML_PARSE_NONET | XML_PARSE_BIG_LINES);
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

int main(int argc, char **argv)
{
    char *rsl = NULL;
    size_t size = 0, rsl_size = 0;

    if (argc != 2) {
        fputs("gridrun-xml is a part of gridrun; to see a document as RSL, run gridrun -dumprsl "
              "FILE\n",
              stderr);
        return 2;
    }
    struct document document = {.out = xcheck(open_memstream(&rsl, &rsl_size))};
    char *bytes = file_read_fd(STDIN_FILENO, SOURCE_MAX_BYTES, &size, &document.err);
    int result = bytes ? translate(&document, bytes, size) : -1;
    if (bytes && result < 0)
        locate_error(&document, argv[1], bytes, size);
    fputc('\n', document.out);
    fclose(document.out);
    fputs(result < 0 ? document.err.text : rsl, stdout);
    free(bytes);
    free(rsl);
    return result == 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
