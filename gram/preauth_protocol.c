#include "gram/preauth_protocol.h"

SCHEMA(preauth_settings, FIELD(preauth_settings, site), FIELD(preauth_settings, trust),
       FIELD(preauth_settings, logs_times), NESTED(preauth_settings, host, host_files),
       FIELD(preauth_settings, drops_root), FIELD(preauth_settings, uid),
       FIELD(preauth_settings, gid));
