#include "common/util/json.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { JSON_FILE_LIMIT = 1 << 30 };

/* Bytes that are not UTF-8 are spelt "6F:FF". */
json_t *json_bytes(const char *bytes)
{
    if (!bytes)
        return json_null();
    json_t *json = json_string(bytes);
    if (json)
        return json;
    char *hex = xcalloc(strlen(bytes) + 1, 3), *end = hex;
    for (; *bytes; bytes++)
        end += sprintf(end, "%s%02X", end == hex ? "" : ":", (unsigned char)*bytes);
    json = json_pack("{ss}", "hex", hex);
    free(hex);
    return json;
}

char *json_bytes_value(const json_t *json)
{
    const char *hex = json_get_string(json, "hex");

    if (!hex)
        return xstrdup(json_string_value(json));
    char *bytes = xcalloc(strlen(hex) / 2 + 1, 1);
    for (char *end = bytes;
         isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1])
         && (*end++ = (char)strtoul((char[]){hex[0], hex[1], '\0'}, nullptr, 16));)
        hex += hex[2] == ':' ? 3 : 2;
    if (*hex)
        replace_text(&bytes, nullptr);
    return bytes;
}

json_t *json_strv(const struct strv *words)
{
    json_t *array = json_array();

    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(array, json_bytes(words->items[i]));
    return array;
}

int json_strv_value(const json_t *json, struct strv *words)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        char *word = json_bytes_value(json_array_get(json, i));
        if (!word)
            return -1;
        strv_take(words, word);
    }
    return !json || json_is_array(json) ? 0 : -1;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *json = json_string(text);
    if (json)
        return json;
    char *ascii = xstrdup(text);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    json = json_string(ascii);
    free(ascii);
    return json;
}

const char *json_get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

long json_get_integer(const json_t *object, const char *key)
{
    return (long)json_integer_value(json_object_get(object, key));
}

char *json_get_bytes(const json_t *object, const char *key)
{
    return json_bytes_value(json_object_get(object, key));
}

void json_set_bytes_at(json_t *object, size_t index, const char *bytes)
{
    char key[24];

    snprintf(key, sizeof key, "%zu", index);
    json_object_set_new(object, key, json_bytes(bytes));
}

char *json_get_bytes_at(const json_t *object, size_t index)
{
    char key[24];

    snprintf(key, sizeof key, "%zu", index);
    return json_get_bytes(object, key);
}

char *json_print(const json_t *json)
{
    return xcheck(json_dumps(json, JSON_COMPACT));
}

int json_open_in_memory(const char *name, json_t *json)
{
    char *text = json_print(json);
    int fd = memfd_create(name, MFD_CLOEXEC);

    file_write_all(fd, text, strlen(text));
    lseek(fd, 0, SEEK_SET);
    free(text);
    json_decref(json);
    return fd;
}

json_t *json_read_fd(int fd)
{
    struct error ignored;
    char *text = isatty(fd) ? nullptr : file_read_fd(fd, JSON_FILE_LIMIT, nullptr, &ignored);
    json_t *json = text ? json_loads(text, 0, nullptr) : nullptr;

    secret_free(text);
    return json;
}

json_t *json_read_file(const char *path, struct error *err)
{
    json_error_t why;
    size_t size;
    char *text = file_read(path, JSON_FILE_LIMIT, &size, err);

    if (!text)
        return nullptr;
    json_t *json = json_loadb(text, size, 0, &why);
    if (!json)
        error_format(err, "%s is damaged: %s", path, why.text);
    free(text);
    return json;
}

int json_write_file(const char *path, const json_t *json, unsigned mode, struct error *err)
{
    char *text = xcheck(json_dumps(json, JSON_INDENT(1)));
    size_t length = strlen(text);

    text[length] = '\n';
    int result = file_replace(path, text, length + 1, mode, err);
    free(text);
    return result;
}
