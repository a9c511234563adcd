#include "gass/output/output_record.h"

static TUPLE(traffic_pair, FIELD(traffic_pair, to), FIELD(traffic_pair, messages),
             FIELD(traffic_pair, bytes));
TUPLE(traffic, ARRAY(traffic, sent, count, traffic_pair));
