/* JSON with text that need not be UTF-8: arguments, paths, names. */
#ifndef COMMON_UTIL_JSON_H
#define COMMON_UTIL_JSON_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>

/* Exactly these bytes: a string if they are UTF-8, else {"hex": "..."}. nullptr gives null. */
json_t *json_bytes(const char *bytes);

/* The reverse, to free. nullptr for anything else, and for bytes that hold a NUL. */
char *json_bytes_value(const json_t *json);

/* The same for lists. json_strv_value() appends to `words`, and returns -1 unless `json` is nullptr
 * or an array of json_bytes() values. */
json_t *json_strv(const struct strv *words);
int json_strv_value(const json_t *json, struct strv *words);

/* Always a string, for people to read: if `text` is not UTF-8, its high bytes become '?'.
 * nullptr gives null. */
json_t *json_text(const char *text);

/* Members of an object; nullptr, 0 or false where the member is absent or of another type. */
const char *json_get_string(const json_t *object, const char *key);
long json_get_integer(const json_t *object, const char *key);
char *json_get_bytes(const json_t *object, const char *key);
#define json_get_flag(object, key) json_is_true(json_object_get(object, key))

/* For an object that serves as a sparse array of json_bytes(). The getter returns what
 * json_get_bytes() does. */
void json_set_bytes_at(json_t *object, size_t index, const char *bytes);
char *json_get_bytes_at(const json_t *object, size_t index);

/* Compact text, to free. */
char *json_print(const json_t *json);

/* A descriptor from which a child reads the compact text, which never reaches a disk. Takes the
 * reference to `json`. The descriptor closes on exec. Returns -1 on failure. */
int json_open_in_memory(const char *name, json_t *json);

/* In the child: read and parse that text, and wipe our copy, which may hold a key. nullptr if it is
 * not JSON. */
json_t *json_read_fd(int fd);

/* Read a file of JSON. nullptr with `err` set on failure. */
json_t *json_read_file(const char *path, struct error *err);

/* Write indented JSON, all at once or not at all, as file_replace() does. */
int json_write_file(const char *path, const json_t *json, unsigned mode, struct error *err);

#endif
