#include "common/util/option_table.h"

#include "common/util/units.h"

#include <string.h>

/* An option's name, or nullptr for an operand. */
static const char *without_dashes(const char *argument)
{
    if (argument[0] != '-' || !argument[1])
        return nullptr;
    return argument + (argument[1] == '-' ? 2 : 1);
}

static bool spells(const char *given, const char *name)
{
    size_t length = strcspn(given, "=");

    return name && strlen(name) == length && strncmp(given, name, length) == 0;
}

enum option_result option_find_request(const char *word)
{
    const char *name = without_dashes(word) ? without_dashes(word) : word;

    if (strcmp(name, "help") == 0 || strcmp(name, "usage") == 0 || strcmp(name, "h") == 0)
        return OPTIONS_WANT_HELP;
    return strcmp(name, "version") == 0 ? OPTIONS_WANT_VERSION : OPTIONS_READ;
}

int option_table_read_one(const struct option_spec *table, char ***next, struct invocation *call,
                          struct error *err)
{
    const char *given = **next, *name = without_dashes(given), *equals = strchr(given, '=');
    const struct option_spec *option = table;
    const char *value = "";

    while (name && option->name && !spells(name, option->name) && !spells(name, option->alias))
        option++;
    if (!name || !option->name)
        return 0;
    if (equals && !option->value)
        return error_set(err, "%.*s takes no value", (int)(equals - given), given);
    if (option->value)
        value = equals ? equals + 1 : *++*next;
    if (option->value && (!value || !*value))
        return error_set(err, "%s needs a value, %s", given, option->value);
    ++*next;
    strv_add(&call->names, option->name);
    strv_add(&call->values, value);
    return 1;
}

enum option_result option_table_read(const struct option_spec *table, char **words,
                                     struct invocation *call, struct error *err)
{
    bool options_ended = false;

    for (call->operands = words; *words;) {
        if (options_ended || !without_dashes(*words)) {
            call->operands[call->operand_count++] = *words++;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
            words++;
        } else {
            int taken = option_table_read_one(table, &words, call, err);
            if (taken == 0 && option_find_request(*words) != OPTIONS_READ)
                return option_find_request(*words);
            if (taken == 0)
                error_format(err, "there is no option %s", *words);
            if (taken <= 0)
                return OPTIONS_REFUSED;
        }
    }
    call->operands[call->operand_count] = nullptr;
    return OPTIONS_READ;
}

void invocation_clear(struct invocation *call)
{
    strv_clear(&call->names);
    strv_clear(&call->values);
}

const char *option_value(const struct invocation *call, const char *name)
{
    for (size_t i = call->names.count; i-- > 0;)
        if (strcmp(call->names.items[i], name) == 0)
            return call->values.items[i];
    return nullptr;
}

void option_values(const struct invocation *call, const char *name, struct strv *values)
{
    for (size_t i = 0; i < call->names.count; i++)
        if (strcmp(call->names.items[i], name) == 0)
            strv_add(values, call->values.items[i]);
}

int option_number(const struct invocation *call, const char *name, long min, long max, long *number,
                  struct error *err)
{
    const char *text = option_value(call, name);

    if (text && number_parse(text, min, max, number, err) < 0)
        return error_prefix(err, "option %s", name);
    return 0;
}
