#include "gram/holder_protocol.h"

SCHEMA(holder_config, NESTED(holder_config, node, node_config), FIELD(holder_config, heads),
       FIELD(holder_config, serial));
static TUPLE(granted_node, FIELD(granted_node, name), FIELD(granted_node, slots));
SCHEMA(holder_grant, ARRAY(holder_grant, nodes, node_count, granted_node));
SCHEMA(holder_text, TEXT(holder_text, text));
SCHEMA(holder_failure, FIELD(holder_failure, node), TEXT(holder_failure, why));
SCHEMA(holder_beat, FIELD(holder_beat, start));
