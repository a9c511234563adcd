#include "proxy/name.h"

#include "common/util/memory.h"
#include "proxy/subject.h"

#include <ctype.h>
#include <openssl/err.h>
#include <string.h>

struct name_text name_format(const X509_NAME *name)
{
    struct name_text result;
    char *text = X509_NAME_oneline(name, nullptr, 0);

    snprintf(result.text, sizeof result.text, "%s", text ? text : "");
    OPENSSL_free(text);
    return result;
}

struct name_text name_of_subject(const X509 *certificate)
{
    return name_format(X509_get_subject_name(certificate));
}

struct name_text name_of_issuer(const X509 *certificate)
{
    return name_format(X509_get_issuer_name(certificate));
}

int name_check(const X509_NAME *name, struct error *err)
{
    struct name_text shown = name_format(name);
    size_t length = strlen(shown.text);

    if (length == 0 || length == sizeof shown.text - 1)
        return error_set(err, "the subject is empty or longer than %zu bytes; use another",
                         sizeof shown.text - 2);
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const ASN1_STRING *value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, i));
        if (memchr(ASN1_STRING_get0_data(value), '\\', (size_t)ASN1_STRING_length(value)))
            return error_set(err,
                             "the subject \"%s\" holds a backslash, so it could be read as "
                             "another; use one without",
                             shown.text);
    }
    return 0;
}

/* Copy one value without its escapes. Returns where the next part of the name begins. */
static const char *read_value(const char *text, char *value)
{
    while (*text && !(*text == '/' && subject_type_length(text + 1))) {
        if (text[0] == '\\' && text[1] == 'x' && isxdigit((unsigned char)text[2])
            && isxdigit((unsigned char)text[3]) && strncmp(text + 2, "00", 2) != 0) {
            *value++ = (char)(OPENSSL_hexchar2int((unsigned char)text[2]) * 16
                              + OPENSSL_hexchar2int((unsigned char)text[3]));
            text += 4;
            continue;
        }
        if (text[0] == '\\' && (text[1] == '/' || text[1] == '+'))
            text++;
        *value++ = *text++;
    }
    *value = '\0';
    return text;
}

static int add_part(X509_NAME *name, const char *type, const char *value, struct error *err)
{
    const char *usual = subject_usual_type(type, strlen(type));

    if (*value
        && X509_NAME_add_entry_by_txt(name, usual ? usual : type, MBSTRING_UTF8,
                                      (const unsigned char *)value, -1, -1, 0))
        return 0;
    ERR_clear_error();
    return error_set(err,
                     "a subject cannot hold %s=%s; use the types C (2 letters), O, OU, CN (1 to "
                     "64 characters), DC, L, ST, UID and emailAddress",
                     type, value);
}

X509_NAME *name_parse(const char *text, struct error *err)
{
    if (text[0] != '/' || !subject_type_length(text + 1)) {
        error_format(err, "\"%s\" is not a subject; write it as /O=Example/CN=Name", text);
        return nullptr;
    }
    X509_NAME *name = xcheck(X509_NAME_new());
    char *value = xstrdup(text);
    int result = 0;

    while (*text && result == 0) {
        char *type = xstrndup(text + 1, subject_type_length(text + 1));
        text = read_value(text + strlen(type) + 2, value);
        result = add_part(name, type, value, err);
        free(type);
    }
    free(value);
    if (result == 0 && name_check(name, err) == 0)
        return name;
    X509_NAME_free(name);
    return nullptr;
}
