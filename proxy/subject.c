#include "proxy/subject.h"

#include "common/util/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *alias, *usual;
} aliases[] = {{"Email", "emailAddress"}, {"E", "emailAddress"}, {"USERID", "UID"}};

size_t subject_type_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (length && strchr(".-_", text[length])))
        if (!text[length++])
            return 0;
    return text[length] == '=' ? length : 0;
}

const char *subject_usual_type(const char *type, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strlen(aliases[i].alias) == length && !strncasecmp(type, aliases[i].alias, length))
            return aliases[i].usual;
    return nullptr;
}

char *subject_normalize(const char *text)
{
    /* At worst, "/E=" becomes "/emailAddress=". */
    char *normal = xcalloc(strlen(text) + 1, 5), *end = normal;

    while (*text) {
        unsigned char byte = (unsigned char)*text++;
        /* An escape matters only where the bare character would begin another part. */
        if (byte == '\\' && (*text == '/' || *text == '+') && !subject_type_length(text + 1))
            continue;
        if (byte < ' ' || byte > '~')
            end += sprintf(end, "\\x%02x", byte);
        else
            *end++ = (char)byte;
        const char *usual =
            byte == '/' ? subject_usual_type(text, subject_type_length(text)) : nullptr;
        if (usual) {
            end = stpcpy(end, usual);
            text += subject_type_length(text);
        }
    }
    for (char *at = normal; at < end; at++)
        *at = (char)tolower((unsigned char)*at);
    return normal;
}

bool subject_equal(const char *one, const char *other)
{
    char *first = subject_normalize(one), *second = subject_normalize(other);
    bool equal = strcmp(first, second) == 0;

    free(first);
    free(second);
    return equal;
}
