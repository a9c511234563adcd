#include "gram/node/node.h"

#include "common/io/frame.h"

void node_tell(struct node *node, json_t *message)
{
    if (node->control && !node->control->output_ended)
        frame_put_json(node->control->output, 0, 0, message);
    else
        json_decref(message);
}

const struct node_program *node_find_program(const struct node *node, size_t subjob)
{
    for (size_t i = 0; i < node->orders->program_count; i++)
        if (node->orders->programs[i].subjob == subjob)
            return &node->orders->programs[i];
    return nullptr;
}

void node_fail(struct node *node, enum failure_reason reason, int code, const char *format, ...)
{
    struct error why;

    error_format_rest(&why, format);
    node_tell(node, event_failure(reason, code, "%s", why.text));
}

void node_wake(struct node *node)
{
    task_soon(node->advancer);
}
