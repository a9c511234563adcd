/* RSL's syntax: text in, a tree out. */
#ifndef RSL_TREE_H
#define RSL_TREE_H

#include "rsl/source.h"

#include <jansson.h>

enum { TREE_MAX_DEPTH = 100, TREE_MAX_NODES = 2000000 };

enum node_kind {
    NODE_ALL,      /* & */
    NODE_ANY,      /* | */
    NODE_EACH,     /* + */
    NODE_RELATION, /* `text` is the attribute, and the children are its values */
    NODE_TEXT,     /* a literal */
    NODE_VARIABLE, /* $(children) */
    NODE_CONCAT,   /* child # child */
    NODE_SEQUENCE, /* (children) */
};

struct rsl_node {
    enum node_kind kind;
    char sign[3];   /* the operator of a request or a relation */
    bool touches;   /* a value with no space between it and the one before */
    const char *at; /* where it starts in the source */
    char *text;
    struct rsl_node *children;
    size_t count;
    size_t chosen; /* for whoever walks the tree: the child of a | or + that is being followed */
};

/* Returns 0 with a tree that points into the source's text, or -1 with `err` set.
 * Either way, release `root` with tree_clear(). */
int tree_parse(const struct source *source, struct rsl_node *root, struct error *err);

void tree_clear(struct rsl_node *node);

/* The tree as gridrun(1) describes it under --parse-tree. */
json_t *tree_to_json(const struct rsl_node *node);

/* An attribute's name in lower case and without underscores. To free. */
char *tree_plain_name(const char *name);

#endif
