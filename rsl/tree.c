#include "rsl/tree.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\n\f\v"
#define NOT_IN_WORD BLANKS "()=<>!\"'^#$"
#define REQUEST_SIGNS "&|+" /* in the order of enum node_kind */

struct parser {
    const struct source *source;
    const char *at;
    const char *token_end; /* where the last blanks and comments began */
    size_t depth, node_count;
    struct error *err;
};

#define fail(parser, at, ...) source_error((parser)->source, at, (parser)->err, __VA_ARGS__)

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool starts_word(char character)
{
    return !strchr(NOT_IN_WORD REQUEST_SIGNS, character);
}

static bool starts_literal(char character)
{
    return starts_word(character) || is_one_of(character, "\"'^");
}

/* Step over a token of `length` bytes, and the blanks and comments after it. */
static int advance(struct parser *parser, size_t length)
{
    parser->token_end = parser->at += length;
    while (strncmp(parser->at += strspn(parser->at, BLANKS), "(*", 2) == 0) {
        const char *end = strstr(parser->at + 2, "*)");
        if (!end)
            return fail(parser, parser->at, "this comment never ends; close it with *)");
        parser->at = end + 2;
    }
    return 0;
}

static struct rsl_node *add_child(struct parser *parser, struct rsl_node *parent)
{
    struct rsl_node *child = ARRAY_APPEND(parent->children, parent->count);

    parser->node_count++;
    child->at = parser->at;
    child->touches = parser->at == parser->token_end;
    return child;
}

static int open_parenthesis(struct parser *parser)
{
    if (++parser->depth > TREE_MAX_DEPTH)
        return fail(parser, parser->at, "parentheses nest deeper than the limit of %d",
                    TREE_MAX_DEPTH);
    return advance(parser, 1);
}

static int close_parenthesis(struct parser *parser, const char *opening)
{
    if (!*parser->at)
        return fail(parser, opening, "this ( is never closed; add a )");
    if (*parser->at != ')')
        return fail(parser, parser->at, "expected ) or ( here");
    parser->depth--;
    return advance(parser, 1);
}

static int parse_quoted(struct parser *parser, struct rsl_node *node)
{
    const char *opening = parser->at + (*parser->at == '^'), *end = opening;
    char delimiter = *opening;

    while (delimiter && (end = strchr(end + 1, delimiter)) && end[1] == delimiter)
        end++;
    if (!delimiter || !end)
        return fail(parser, parser->at, "this quoted text never ends; close it with %c",
                    delimiter ? delimiter : '"');
    char *to = node->text = xcalloc((size_t)(end - opening), 1);
    for (const char *from = opening + 1; from < end; from += *from == delimiter ? 2 : 1)
        *to++ = *from;
    return advance(parser, (size_t)(end + 1 - parser->at));
}

static int parse_literal(struct parser *parser, struct rsl_node *node)
{
    if (parser->node_count > TREE_MAX_NODES)
        return fail(parser, parser->at, "the request has more than the limit of %d parts",
                    TREE_MAX_NODES);
    if (!starts_word(*parser->at))
        return parse_quoted(parser, node);
    size_t length = strcspn(parser->at, NOT_IN_WORD);
    node->text = xstrndup(parser->at, length);
    return advance(parser, length);
}

static int parse_values(struct parser *parser, struct rsl_node *parent);

static int parse_enclosed_values(struct parser *parser, struct rsl_node *node)
{
    const char *opening = parser->at;

    if (open_parenthesis(parser) < 0 || parse_values(parser, node) < 0)
        return -1;
    return close_parenthesis(parser, opening);
}

static int refuse_value(struct parser *parser)
{
    if (!*parser->at)
        return fail(parser, parser->token_end, "the text ends where a value should be");
    if (*parser->at == ')')
        return fail(parser, parser->at, "a value is missing here; write \"\" for an empty one");
    if (*parser->at == '(')
        return fail(parser, parser->at, "# cannot join a list; remove the parentheses");
    return fail(parser, parser->at,
                "%c is not allowed here; put a value that holds it in "
                "\"quotes\", or add the ) that is missing before it",
                *parser->at);
}

static int parse_operand(struct parser *parser, struct rsl_node *node)
{
    if (starts_literal(*parser->at)) {
        node->kind = NODE_TEXT;
        return parse_literal(parser, node);
    }
    if (*parser->at != '$')
        return refuse_value(parser);
    node->kind = NODE_VARIABLE;
    if (advance(parser, 1) < 0)
        return -1;
    if (*parser->at != '(')
        return fail(parser, node->at, "a variable is written $(NAME); put a plain $ in \"quotes\"");
    return parse_enclosed_values(parser, node);
}

/* Variables and unquoted words that touch are one value. */
static bool joins_implicitly(const struct parser *parser, const struct rsl_node *before)
{
    return parser->at == parser->token_end && (*before->at == '$' || starts_word(*before->at))
           && (*parser->at == '$' || starts_word(*parser->at));
}

static int parse_value(struct parser *parser, struct rsl_node *node)
{
    if (*parser->at == '(') {
        node->kind = NODE_SEQUENCE;
        return parse_enclosed_values(parser, node);
    }
    if (parse_operand(parser, node) < 0)
        return -1;
    for (struct rsl_node *last = node; *parser->at == '#' || joins_implicitly(parser, last);) {
        if (last == node) {
            struct rsl_node first = *node;
            *node =
                (struct rsl_node){.kind = NODE_CONCAT, .at = first.at, .touches = first.touches};
            *add_child(parser, node) = first;
        }
        if (*parser->at == '#' && advance(parser, 1) < 0)
            return -1;
        last = add_child(parser, node);
        if (parse_operand(parser, last) < 0)
            return -1;
    }
    return 0;
}

static int parse_values(struct parser *parser, struct rsl_node *parent)
{
    do {
        if (parse_value(parser, add_child(parser, parent)) < 0)
            return -1;
    } while (*parser->at && *parser->at != ')');
    return 0;
}

static int parse_relation(struct parser *parser, struct rsl_node *node)
{
    node->kind = NODE_RELATION;
    if (*parser->at == '#')
        return fail(parser, parser->at, "# does not start a comment in RSL; write (* text *)");
    if (!starts_literal(*parser->at))
        return fail(parser, parser->at,
                    "expected an attribute's name, or one of & | +, as in "
                    "&(executable=/bin/date)");
    if (parse_literal(parser, node) < 0)
        return -1;
    const char *sign = parser->at;
    size_t length = is_one_of(sign[0], "!<>") && sign[1] == '=' ? 2 : is_one_of(sign[0], "=<>");
    if (length == 0)
        return fail(parser, parser->token_end, "expected = after \"%.100s\"", node->text);
    memcpy(node->sign, sign, length);
    return advance(parser, length) < 0 ? -1 : parse_values(parser, node);
}

static int parse_request(struct parser *parser, struct rsl_node *node)
{
    if (!is_one_of(*parser->at, REQUEST_SIGNS))
        return parse_relation(parser, node);
    node->sign[0] = *parser->at;
    node->kind = (enum node_kind)strcspn(REQUEST_SIGNS, node->sign);
    if (advance(parser, 1) < 0)
        return -1;
    if (*parser->at != '(')
        return fail(parser, parser->at, "expected ( after %s", node->sign);
    while (*parser->at == '(') {
        const char *opening = parser->at;
        if (open_parenthesis(parser) < 0 || parse_request(parser, add_child(parser, node)) < 0
            || close_parenthesis(parser, opening) < 0)
            return -1;
    }
    return 0;
}

int tree_parse(const struct source *source, struct rsl_node *root, struct error *err)
{
    struct parser parser = {.source = source, .at = source->text, .err = err};

    *root = (struct rsl_node){};
    if (advance(&parser, 0) < 0)
        return -1;
    if (!*parser.at)
        return error_set(err, "%s is empty; write a job such as &(executable=/bin/date)",
                         source->name);
    root->at = parser.at;
    if (parse_request(&parser, root) < 0)
        return -1;
    if (*parser.at == ')')
        return fail(&parser, parser.at, "this ) closes nothing; remove it");
    if (*parser.at)
        return fail(&parser, parser.at,
                    "the request ended before this; write relations as "
                    "(name=value), comments as (* text *) and several sub-jobs as +(&...)(&...)");
    return 0;
}

void tree_clear(struct rsl_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        tree_clear(&node->children[i]);
    free(node->children);
    free(node->text);
    *node = (struct rsl_node){};
}

char *tree_plain_name(const char *name)
{
    char *plain = xstrdup(name), *to = plain;

    for (; *name; name++)
        if (*name != '_')
            *to++ = (char)tolower((unsigned char)*name);
    *to = '\0';
    return plain;
}

json_t *tree_to_json(const struct rsl_node *node)
{
    if (node->kind == NODE_TEXT)
        return json_bytes(node->text);
    json_t *children = json_array();
    for (size_t i = 0; i < node->count; i++)
        json_array_append_new(children, tree_to_json(&node->children[i]));
    if (node->kind == NODE_SEQUENCE)
        return children;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_CONCAT)
        return json_pack("{so}", node->kind == NODE_VARIABLE ? "var" : "concat", children);
    if (node->kind != NODE_RELATION)
        return json_pack("{ss so}", "op", node->sign, "of", children);
    char *name = tree_plain_name(node->text);
    json_t *json =
        json_pack("{so ss so}", "attr", json_bytes(name), "op", node->sign, "values", children);
    free(name);
    return json;
}
