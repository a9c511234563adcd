/* The files that the submit host stages to a site. The site knows them by position and content. */
#ifndef GASS_MANIFEST_H
#define GASS_MANIFEST_H

#include "gass/digest.h"

#include <jansson.h>

struct manifest_entry {
    size_t subjob; /* whose program this is */
    struct digest digest;
    uint64_t size;
};

json_t *manifest_entry_to_json(const struct manifest_entry *entry);

/* Checks all but the range of `subjob`. Returns 0, or -1 with `err` set. */
int manifest_entry_from_json(json_t *json, struct manifest_entry *entry, struct error *err);

#endif
