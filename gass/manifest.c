#include "gass/manifest.h"

#include "common/hex.h"

#include <string.h>

json_t *manifest_entry_to_json(const struct manifest_entry *entry)
{
    return json_pack("{sI ss sI}", "subjob", (json_int_t)entry->subjob, "sha256",
                     entry->digest.text, "size", (json_int_t)entry->size);
}

int manifest_entry_from_json(json_t *json, struct manifest_entry *entry, struct error *err)
{
    json_int_t subjob, size;
    const char *digest;

    if (json_unpack(json, "{sI ss sI}", "subjob", &subjob, "sha256", &digest, "size", &size) < 0
        || subjob < 0 || size < 0 || !hex_is_valid(digest, DIGEST_BYTES))
        return error_set(err, "an entry in the list of files is malformed");
    *entry = (struct manifest_entry){.subjob = (size_t)subjob, .size = (uint64_t)size};
    memcpy(entry->digest.text, digest, sizeof entry->digest.text);
    return 0;
}
