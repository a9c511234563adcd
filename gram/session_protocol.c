#include "gram/session_protocol.h"

SCHEMA(session_settings, FIELD(session_settings, config_path), FIELD(session_settings, config_text),
       FIELD(session_settings, subject), FIELD(session_settings, host_subject),
       FIELD(session_settings, may_act), FIELD(session_settings, folder),
       FIELD(session_settings, port));
