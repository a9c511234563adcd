#include "gram/gateway_protocol.h"

SCHEMA(gateway_beat, FIELD(gateway_beat, clock), TEXT(gateway_beat, site_name));
SCHEMA(gateway_dial, FIELD(gateway_dial, site), NESTED(gateway_dial, address, event_address));
static TUPLE(gateway_run, FIELD(gateway_run, first_slot), FIELD(gateway_run, first_rank),
             FIELD(gateway_run, count), FIELD(gateway_run, world_first),
             FIELD(gateway_run, world_size));
SCHEMA(gateway_start, NESTED(gateway_start, release, event_release),
       ARRAY(gateway_start, runs, run_count, gateway_run));
SCHEMA(gateway_tally, OPTIONAL(gateway_tally, unused));
static TUPLE(gateway_member, FIELD(gateway_member, silence), FIELD(gateway_member, culprit),
             FIELD(gateway_member, lags));
SCHEMA(gateway_status, ARRAY(gateway_status, members, member_count, gateway_member),
       FIELD(gateway_status, launcher_was_heard), FIELD(gateway_status, round_trip));
SCHEMA(gateway_callers, FIELD(gateway_callers, clients), FIELD(gateway_callers, slots));
SCHEMA(gateway_stall, FIELD(gateway_stall, site),
       ARRAY(gateway_stall, through, through_count, index));
SCHEMA(gateway_cancel, OPTIONAL(gateway_cancel, unused));
