/* Messages between processes are structs. A table beside each struct, its schema, drives both its
 * encoder and its decoder, so the two ends cannot disagree on a name or a type:
 *
 *   struct stop { int number; double grace; char *why; };
 *   SCHEMA(stop, FIELD(stop, number), FIELD(stop, grace), OPTIONAL(stop, why));
 *
 * A message travels as a JSON object, whose keys are the members' names. Unknown keys are ignored,
 * so a later version can add optional fields. */
#ifndef COMMON_UTIL_SCHEMA_H
#define COMMON_UTIL_SCHEMA_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_UNSIGNED,
    FIELD_LONG,
    FIELD_UNSIGNED_LONG,
    FIELD_DOUBLE,
    FIELD_STRING,  /* any bytes: see json_bytes() */
    FIELD_STRINGS, /* a struct strv */
    FIELD_JSON,    /* a json_t *, which is passed on unread */
    FIELD_TEXT,    /* a string for people: see json_text() */
    FIELD_STRUCT,
    FIELD_ARRAY, /* a pointer to structs, as ARRAY_APPEND() grows it, with a count in a size_t */
};

struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    bool is_optional, is_always_sent;
    long absent; /* the value of an optional number that is not sent */
    const struct schema *schema;
    size_t count_offset;
};

struct schema {
    const char *name;
    size_t size;
    bool is_tuple; /* sent as an array of its fields; or, with just one, as that field */
    const struct field *fields;
};

// clang-format off
#define FIELD_TYPE_OF(value) _Generic((value), \
    bool: FIELD_BOOL, int: FIELD_INT, unsigned: FIELD_UNSIGNED, long: FIELD_LONG, \
    unsigned long: FIELD_UNSIGNED_LONG, double: FIELD_DOUBLE, char *: FIELD_STRING, \
    const char *: FIELD_STRING, struct strv: FIELD_STRINGS, json_t *: FIELD_JSON)
#define FIELD_AT(tag, member) .key = #member, .offset = offsetof(struct tag, member)
#define FIELD_PLAIN(tag, member) FIELD_AT(tag, member), .type = FIELD_TYPE_OF(((struct tag *)0)->member)

/* An optional field is left out when it is nullptr, empty, false or zero; OPTIONAL_NUMBER when it is
 * `none`. A field that is missing or null is decoded as that value. */
#define FIELD(tag, member) {FIELD_PLAIN(tag, member)}
#define OPTIONAL(tag, member) {FIELD_PLAIN(tag, member), .is_optional = true}
/* Optional to the decoder alone. */
#define ALWAYS_SENT(tag, member) {FIELD_PLAIN(tag, member), .is_optional = true, .is_always_sent = true}
#define OPTIONAL_NUMBER(tag, member, none) {FIELD_PLAIN(tag, member), .is_optional = true, .absent = (none)}
#define TEXT(tag, member) {FIELD_AT(tag, member), .type = FIELD_TEXT}
#define OPTIONAL_TEXT(tag, member) {FIELD_AT(tag, member), .type = FIELD_TEXT, .is_optional = true}
#define NESTED(tag, member, inner) {FIELD_AT(tag, member), .type = FIELD_STRUCT, .schema = &inner##_schema}
#define ARRAY_AT(tag, member, count, inner) FIELD_AT(tag, member), .type = FIELD_ARRAY, \
    .schema = &inner##_schema, .count_offset = offsetof(struct tag, count)
#define ARRAY(tag, member, count, inner) {ARRAY_AT(tag, member, count, inner)}
#define OPTIONAL_ARRAY(tag, member, count, inner) {ARRAY_AT(tag, member, count, inner), .is_optional = true}

/* These define `tag`_schema. */
#define SCHEMA(tag, ...) const struct schema tag##_schema = \
    {#tag, sizeof(struct tag), false, (const struct field[]){__VA_ARGS__, {}}}
#define TUPLE(tag, ...) const struct schema tag##_schema = \
    {#tag, sizeof(struct tag), true, (const struct field[]){__VA_ARGS__, {}}}

/* The functions below, with a check that the pointer is to that struct. */
#define ENCODE(tag, pointer) schema_encode(&tag##_schema, (const struct tag *){pointer})
#define DECODE(tag, json, pointer, err) schema_decode(&tag##_schema, json, (struct tag *){pointer}, err)
/* Encode a struct `tag` with these initialisers, and add a "type" key: the part of the tag after
 * its first underscore. */
#define MESSAGE(tag, ...) schema_encode_typed(&tag##_schema, &(const struct tag){__VA_ARGS__})
#define MESSAGE_OF(tag, pointer) schema_encode_typed(&tag##_schema, (const struct tag *){pointer})
#define MESSAGE_IS(tag, json) schema_is_type(&tag##_schema, json)
#define CLEAR(tag, pointer) schema_clear(&tag##_schema, (struct tag *){pointer})
// clang-format on

/* The encoders return a new reference. */
json_t *schema_encode(const struct schema *schema, const void *message);
json_t *schema_encode_typed(const struct schema *schema, const void *message);
bool schema_is_type(const struct schema *schema, const json_t *json);

/* Fill in `message` with copies, which schema_clear() frees. Returns 0, or -1 with `message` all
 * zeros and `err` naming the field that is missing, of another type, or out of its type's range. */
int schema_decode(const struct schema *schema, const json_t *json, void *message,
                  struct error *err);

/* The same for a message of any of the `known` types, a list that ends in nullptr. `message` must
 * have room for the largest. `*type` is set to the schema that matched, or to nullptr for an
 * unknown type, which is not an error. */
int schema_decode_any(const struct schema *const *known, const json_t *json,
                      const struct schema **type, void *message, struct error *err);

/* Free what the message holds, and zero it. Does nothing with a nullptr `schema`. */
void schema_clear(const struct schema *schema, void *message);

/* For an ARRAY of plain numbers. */
struct index {
    size_t value;
};
extern const struct schema index_schema;

#endif
