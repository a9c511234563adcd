#include "transport/pmi2/wire.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* PMI-1 has no room for blanks, so a value goes as hexadecimal digits, in parts that each start
 * with a mark that says whether another follows. */
enum { LINE_MAX_LENGTH = 2048, PART_BYTES = 500, MORE = '+', LAST = '.' };

int wire_read_variable(const char *name)
{
    const char *text = getenv(name);

    return text && *text ? (int)strtol(text, nullptr, 10) : -1;
}

/* The helper sends nothing after its answer's one line. */
static bool exchange(char line[static LINE_MAX_LENGTH], size_t length)
{
    int socket = wire_read_variable("PMI_FD");
    ssize_t got;

    while ((got = send(socket, line, length, MSG_NOSIGNAL)) < 0 && errno == EINTR)
        continue;
    if (got != (ssize_t)length)
        return false;
    for (length = 0; !length || line[length - 1] != '\n'; length += (size_t)got) {
        // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): one request at a time
        while ((got = recv(socket, line + length, LINE_MAX_LENGTH - length, 0)) < 0
               && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
    }
    line[length - 1] = '\0';
    return true;
}

bool wire_ask(const char *field, struct wire_value *value, const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char line[LINE_MAX_LENGTH], *rest;
    bool has_field = !field;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    pthread_mutex_lock(&lock);
    bool is_answered = exchange(line, length);
    pthread_mutex_unlock(&lock);
    if (!is_answered)
        return false;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(nullptr, " ", &rest)) {
        const char *name = strsep(&word, "=");
        if (word && strcmp(name, "rc") == 0 && strcmp(word, "0") != 0)
            return false;
        if (word && field && strcmp(name, field) == 0) {
            snprintf(value->text, sizeof value->text, "%s", word);
            has_field = true;
        }
    }
    return has_field;
}

/* A key may be as long as PMI-1 allows and still needs a part's number, so its FNV-1a hash stands
 * for it. */
static uintmax_t hash(const char *key)
{
    uint64_t sum = 0xcbf29ce484222325;

    for (; *key; key++)
        sum = (sum ^ (unsigned char)*key) * 0x100000001b3;
    return sum;
}

bool wire_put(const char *command, const char *key, const char *text)
{
    for (unsigned part = 0; part == 0 || *text; part++) {
        char digits[2 * PART_BYTES + 1] = "";
        for (size_t i = 0; i < PART_BYTES && *text; i++)
            snprintf(digits + 2 * i, sizeof "ff", "%02x", (unsigned char)*text++);
        if (!wire_ask(nullptr, nullptr, "%s key=pmi2-%jx-%u value=%c%s", command, hash(key), part,
                      *text ? MORE : LAST, digits))
            return false;
    }
    return true;
}

bool wire_get(const char *command, const char *key, struct wire_value *value)
{
    struct wire_value got = {{MORE}};
    size_t used = 0;

    for (unsigned part = 0; got.text[0] == MORE; part++) {
        if (!wire_ask("value", &got, "%s key=pmi2-%jx-%u", command, hash(key), part))
            return false;
        for (const char *at = got.text + 1; at[0] && at[1] && used < PMI2_MAX_VALLEN; at += 2)
            value->text[used++] = (char)strtoul((char[]){at[0], at[1], '\0'}, nullptr, 16);
    }
    value->text[used] = '\0';
    return true;
}
