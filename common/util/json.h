/* JSON with text that need not be UTF-8: arguments, paths, names. */
#ifndef COMMON_UTIL_JSON_H
#define COMMON_UTIL_JSON_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>

/* Exactly these bytes: a string if they are UTF-8, else {"hex": "..."}. NULL gives null. */
json_t *json_bytes(const char *bytes);

/* The reverse, to free. NULL for anything else, and for bytes that hold a NUL. */
char *json_bytes_value(const json_t *json);

/* The same for lists. Reading appends; it returns -1 unless `json` is NULL or such an array. */
json_t *json_strv(const struct strv *words);
int json_strv_value(const json_t *json, struct strv *words);

/* Always a string, for people to read: if `text` is not UTF-8, its high bytes become '?'.
 * NULL gives null. */
json_t *json_text(const char *text);

/* Members of an object; NULL, 0 or false where the member is absent or of another type. */
const char *json_get_string(const json_t *object, const char *key);
long json_get_integer(const json_t *object, const char *key);
char *json_get_bytes(const json_t *object, const char *key);
#define json_get_flag(object, key) json_is_true(json_object_get(object, key))

/* For an object that serves as a sparse array of json_bytes(). Getting is as json_get_bytes(). */
void json_set_bytes_at(json_t *object, size_t index, const char *bytes);
char *json_get_bytes_at(const json_t *object, size_t index);

/* Compact text, to free. */
char *json_print(const json_t *json);

/* A descriptor from which a child reads the compact text, which never reaches a disk. Takes the
 * reference. It is closed on exec; -1 if there is none to be had. */
int json_open_in_memory(const char *name, json_t *json);

/* The reverse, at the child. Wipes the text, which may hold a key. NULL if it is no JSON. */
json_t *json_read_fd(int fd);

/* Read a file of JSON; write one all at once, indented. */
json_t *json_read_file(const char *path, struct error *err);
int json_write_file(const char *path, const json_t *json, unsigned mode, struct error *err);

#endif
