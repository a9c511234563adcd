#include "common/util/schema.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <limits.h>
#include <string.h>

#define MEMBER(type, message, offset) (*(type *)((char *)(message) + (offset)))

TUPLE(index, FIELD(index, value));

static bool is_integer(enum field_type type)
{
    return type >= FIELD_INT && type <= FIELD_UNSIGNED_LONG;
}

static json_int_t get_integer(const struct field *field, const void *message)
{
    if (field->type == FIELD_INT)
        return MEMBER(int, message, field->offset);
    if (field->type == FIELD_UNSIGNED)
        return MEMBER(unsigned, message, field->offset);
    return MEMBER(long, message, field->offset);
}

/* Returns whether the value fits. */
static bool set_integer(const struct field *field, void *message, json_int_t value)
{
    if (field->type == FIELD_INT)
        MEMBER(int, message, field->offset) = (int)value;
    else if (field->type == FIELD_UNSIGNED)
        MEMBER(unsigned, message, field->offset) = (unsigned)value;
    else
        MEMBER(long, message, field->offset) = value;
    return get_integer(field, message) == value
           && (value >= 0 || field->type != FIELD_UNSIGNED_LONG);
}

static json_t *encode_array(const struct field *field, const void *message)
{
    const char *items = MEMBER(char *, message, field->offset);
    json_t *array = json_array();

    for (size_t i = 0; i < MEMBER(size_t, message, field->count_offset); i++)
        json_array_append_new(array, schema_encode(field->schema, items + i * field->schema->size));
    return array;
}

static json_t *encode_field(const struct field *field, const void *message)
{
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(MEMBER(bool, message, field->offset));
    case FIELD_DOUBLE:
        return json_real(MEMBER(double, message, field->offset));
    case FIELD_STRING:
        return json_bytes(MEMBER(char *, message, field->offset));
    case FIELD_TEXT:
        return json_text(MEMBER(char *, message, field->offset));
    case FIELD_STRINGS:
        return json_strv(&MEMBER(struct strv, message, field->offset));
    case FIELD_JSON:
        return json_incref(MEMBER(json_t *, message, field->offset));
    case FIELD_STRUCT:
        return schema_encode(field->schema, &MEMBER(char, message, field->offset));
    case FIELD_ARRAY:
        return encode_array(field, message);
    default:
        return json_integer(get_integer(field, message));
    }
}

static bool is_left_out(const struct field *field, const json_t *value)
{
    if (!field->is_optional || field->is_always_sent)
        return false;
    if (field->type == FIELD_JSON)
        return !value;
    if (json_is_number(value))
        return json_number_value(value) == (double)field->absent;
    return json_is_null(value) || json_is_false(value)
           || (json_is_array(value) && json_array_size(value) == 0);
}

static bool is_bare(const struct schema *schema)
{
    return schema->is_tuple && !schema->fields[1].key;
}

json_t *schema_encode(const struct schema *schema, const void *message)
{
    if (is_bare(schema))
        return encode_field(schema->fields, message);
    json_t *json = schema->is_tuple ? json_array() : json_object();

    for (const struct field *field = schema->fields; field->key; field++) {
        json_t *value = encode_field(field, message);
        if (schema->is_tuple)
            json_array_append_new(json, value ? value : json_null());
        else if (is_left_out(field, value))
            json_decref(value);
        else
            json_object_set_new_nocheck(json, field->key, value ? value : json_null());
    }
    return json;
}

static const char *type_of(const struct schema *schema)
{
    return strchr(schema->name, '_') + 1;
}

json_t *schema_encode_typed(const struct schema *schema, const void *message)
{
    json_t *json = schema_encode(schema, message);

    json_object_set_new_nocheck(json, "type", json_string(type_of(schema)));
    return json;
}

bool schema_is_type(const struct schema *schema, const json_t *json)
{
    const char *type = json_get_string(json, "type");

    return type && strcmp(type, type_of(schema)) == 0;
}

static int decode_array(const struct field *field, const json_t *array, void *message,
                        struct error *err)
{
    char **items = &MEMBER(char *, message, field->offset);
    size_t *count = &MEMBER(size_t, message, field->count_offset), size = field->schema->size;

    for (; *count < json_array_size(array); ++*count) {
        *items = array_grow(*items, *count, size);
        if (schema_decode(field->schema, json_array_get(array, *count), *items + *count * size, err)
            < 0)
            return -1;
    }
    return 0;
}

/* Returns whether the value is of the field's type. */
static bool decode_plain(const struct field *field, const json_t *value, void *message)
{
    switch (field->type) {
    case FIELD_BOOL:
        MEMBER(bool, message, field->offset) = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_DOUBLE:
        MEMBER(double, message, field->offset) = json_number_value(value);
        return json_is_number(value);
    case FIELD_STRING:
    case FIELD_TEXT:
        return (MEMBER(char *, message, field->offset) = json_bytes_value(value));
    case FIELD_STRINGS:
        return json_strv_value(value, &MEMBER(struct strv, message, field->offset)) == 0;
    case FIELD_JSON:
        return (MEMBER(json_t *, message, field->offset) = json_incref((json_t *)value));
    default:
        return is_integer(field->type) && json_is_integer(value)
               && set_integer(field, message, json_integer_value(value));
    }
}

static int decode_field(const struct schema *schema, const struct field *field, const json_t *value,
                        void *message, struct error *err)
{
    if (!value || json_is_null(value)) {
        if (!field->is_optional)
            return error_set(err, "the message \"%s\" lacks \"%s\"", schema->name, field->key);
        if (is_integer(field->type))
            set_integer(field, message, field->absent);
        else if (field->type == FIELD_DOUBLE)
            MEMBER(double, message, field->offset) = (double)field->absent;
        return 0;
    }
    if (field->type == FIELD_STRUCT)
        return schema_decode(field->schema, value, &MEMBER(char, message, field->offset), err);
    if (field->type == FIELD_ARRAY && json_is_array(value))
        return decode_array(field, value, message, err);
    if (decode_plain(field, value, message))
        return 0;
    return error_set(err, "the message \"%s\" has a malformed \"%s\"", schema->name, field->key);
}

int schema_decode(const struct schema *schema, const json_t *json, void *message, struct error *err)
{
    memset(message, 0, schema->size);
    if (!is_bare(schema) && !(schema->is_tuple ? json_is_array(json) : json_is_object(json)))
        return error_set(err, "the message \"%s\" is malformed", schema->name);
    for (const struct field *field = schema->fields; field->key; field++) {
        const json_t *value = json;
        if (!schema->is_tuple)
            value = json_object_get(json, field->key);
        else if (!is_bare(schema))
            value = json_array_get(json, (size_t)(field - schema->fields));
        if (decode_field(schema, field, value, message, err) < 0) {
            schema_clear(schema, message);
            return -1;
        }
    }
    return 0;
}

int schema_decode_any(const struct schema *const *known, const json_t *json,
                      const struct schema **type, void *message, struct error *err)
{
    while (*known && !schema_is_type(*known, json))
        known++;
    *type = *known;
    return *type ? schema_decode(*type, json, message, err) : 0;
}

static void clear_field(const struct field *field, void *message)
{
    if (field->type == FIELD_STRING || field->type == FIELD_TEXT) {
        free(MEMBER(char *, message, field->offset));
    } else if (field->type == FIELD_STRINGS) {
        strv_clear(&MEMBER(struct strv, message, field->offset));
    } else if (field->type == FIELD_JSON) {
        json_decref(MEMBER(json_t *, message, field->offset));
    } else if (field->type == FIELD_STRUCT) {
        schema_clear(field->schema, &MEMBER(char, message, field->offset));
    } else if (field->type == FIELD_ARRAY) {
        char *items = MEMBER(char *, message, field->offset);
        for (size_t i = 0; i < MEMBER(size_t, message, field->count_offset); i++)
            schema_clear(field->schema, items + i * field->schema->size);
        free(items);
    }
}

void schema_clear(const struct schema *schema, void *message)
{
    if (!schema)
        return;
    for (const struct field *field = schema->fields; field->key; field++)
        clear_field(field, message);
    memset(message, 0, schema->size);
}
