#include "protocol/removal.h"

SCHEMA(receipt, FIELD(receipt, folder), FIELD(receipt, path), FIELD(receipt, fingerprint));
SCHEMA(removal, OPTIONAL(removal, folder),
       OPTIONAL_ARRAY(removal, receipts, receipt_count, receipt), FIELD(removal, force),
       FIELD(removal, dry_run));
SCHEMA(removal_answer, FIELD(removal_answer, has_folder), FIELD(removal_answer, unfetched),
       OPTIONAL(removal_answer, example));
