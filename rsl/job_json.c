/* A sub-job as it travels to a site. */
#include "rsl/job.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "rsl/members.h"

#include <string.h>
#include <unistd.h>

#define VALUE(type) MEMBER_AT(type, subjob, member->offset)
#define COUNT MEMBER_AT(size_t, subjob, member->count_offset)

static const char *const place_names[] = {"none", "site", "submit", "url", nullptr};

static bool is_executable(const struct member *member)
{
    return member->offset == offsetof(struct subjob, executable);
}

static json_t *location_to_json(const struct location *location, bool keep_name)
{
    json_t *json = json_pack("{ss}", "place", place_names[location->place]);
    const char *path = location->path;

    if (location->place == PLACE_SUBMIT)
        path = keep_name && path ? basename(path) : nullptr;
    if (path)
        json_object_set_new(json, "path", json_bytes(path));
    return json;
}

static json_t *transfer_to_json(const struct transfer *transfer)
{
    int stream = transfer_stream(transfer);

    return json_pack("{so* so so so* so* so*}", "stream", stream ? json_integer(stream) : nullptr,
                     "far", location_to_json(&transfer->far, false), "near",
                     json_bytes(transfer->near), "shared", transfer->shared ? json_true() : nullptr,
                     "patterned", transfer->patterned ? json_true() : nullptr, "match",
                     transfer->match ? json_bytes(transfer->match) : nullptr);
}

static json_t *list_to_json(const struct subjob *subjob, const struct member *member)
{
    json_t *list = json_array();

    for (size_t i = 0; i < COUNT; i++)
        json_array_append_new(list, member->type == MEMBER_TRANSFERS
                                        ? transfer_to_json(&VALUE(struct transfer *)[i])
                                        : location_to_json(&VALUE(struct location *)[i], false));
    return list;
}

/* nullptr if the member was not given. */
static json_t *member_to_json(const struct subjob *subjob, const struct member *member)
{
    switch (member->type) {
    case MEMBER_TEXT:
        return VALUE(char *) ? json_bytes(VALUE(char *)) : nullptr;
    case MEMBER_NUMBER:
        return VALUE(long) ? json_integer(VALUE(long)) : nullptr;
    case MEMBER_BYTES:
        return VALUE(uint64_t) ? json_integer((json_int_t)VALUE(uint64_t)) : nullptr;
    case MEMBER_SECONDS:
        return VALUE(double) > 0 ? json_real(VALUE(double)) : nullptr;
    case MEMBER_FLAG:
        return VALUE(bool) ? json_true() : nullptr;
    case MEMBER_START:
        return subjob->start ? json_string(start_type_names[subjob->start]) : nullptr;
    case MEMBER_WORDS:
        return VALUE(struct strv).count ? json_strv(&VALUE(struct strv)) : nullptr;
    case MEMBER_LOCATION:
        return VALUE(struct location).place
                   ? location_to_json(&VALUE(struct location), is_executable(member))
                   : nullptr;
    default:
        return COUNT ? list_to_json(subjob, member) : nullptr;
    }
}

json_t *subjob_to_json(const struct subjob *subjob)
{
    json_t *json = json_object();

    for (const struct member *member = subjob_members; member->name; member++) {
        json_t *value = member_to_json(subjob, member);
        if (value)
            json_object_set_new(json, member->name, value);
    }
    return json;
}

/* The position of `name` among `names`, or -1. */
static int index_of(const char *name, const char *const *names)
{
    for (int i = 0; name && names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

static bool is_file_name(const char *name)
{
    return !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool read_location(json_t *json, bool has_name, struct location *location)
{
    const char *place_name = nullptr;
    json_t *path = nullptr;

    if (json_unpack(json, "{ss s?o !}", "place", &place_name, "path", &path) < 0)
        return false;
    int place = index_of(place_name, place_names);
    if (place <= PLACE_NONE)
        return false;
    *location = (struct location){(enum place)place, json_bytes_value(path)};
    if (place == PLACE_SUBMIT && !has_name)
        return !path;
    return location->path && *location->path
           && (place != PLACE_SUBMIT || is_file_name(location->path));
}

static bool read_transfer(json_t *json, struct transfer *transfer)
{
    json_t *far = nullptr, *near = nullptr, *match = nullptr;
    int shared = 0, patterned = 0, stream = 0;

    if (json_unpack(json, "{so so s?b s?b s?o s?i !}", "far", &far, "near", &near, "shared",
                    &shared, "patterned", &patterned, "match", &match, "stream", &stream)
        < 0)
        return false;
    *transfer = (struct transfer){.near = json_bytes_value(near),
                                  .shared = shared,
                                  .patterned = patterned,
                                  .match = json_bytes_value(match),
                                  .stream = stream};
    return transfer->near && *transfer->near && stream >= 0 && stream <= STDERR_FILENO
           && read_location(far, false, &transfer->far)
           && (!match || (transfer->match && transfer->far.place == PLACE_SUBMIT));
}

static bool read_list(const json_t *json, struct subjob *subjob, const struct member *member)
{
    bool valid = json_is_array(json);

    for (size_t i = 0; valid && i < json_array_size(json); i++) {
        json_t *item = json_array_get(json, i);
        if (member->type == MEMBER_TRANSFERS)
            valid = read_transfer(item, ARRAY_APPEND(VALUE(struct transfer *), COUNT));
        else
            valid = read_location(item, false, ARRAY_APPEND(VALUE(struct location *), COUNT));
    }
    return valid;
}

static bool read_member(json_t *json, struct subjob *subjob, const struct member *member)
{
    json_int_t whole = json_is_integer(json) ? json_integer_value(json) : -1;

    switch (member->type) {
    case MEMBER_TEXT:
        VALUE(char *) = json_bytes_value(json);
        return VALUE(char *) != nullptr;
    case MEMBER_NUMBER:
        VALUE(long) = (long)whole;
        return whole >= 0 && whole <= member->max;
    case MEMBER_BYTES:
        VALUE(uint64_t) = (uint64_t)whole;
        return whole >= 0;
    case MEMBER_SECONDS:
        VALUE(double) = json_number_value(json);
        return json_is_number(json) && VALUE(double) >= 0 && VALUE(double) <= JOB_MAX_SECONDS;
    case MEMBER_FLAG:
        VALUE(bool) = json_is_true(json);
        return json_is_boolean(json);
    case MEMBER_START:
        whole = index_of(json_string_value(json), start_type_names);
        subjob->start = whole < 0 ? START_STRICT_BARRIER : (enum start_type)whole;
        return whole >= 0;
    case MEMBER_WORDS:
        return json_strv_value(json, &VALUE(struct strv)) == 0;
    case MEMBER_LOCATION:
        return read_location(json, is_executable(member), &VALUE(struct location));
    default:
        return read_list(json, subjob, member);
    }
}

static int read_members(json_t *json, struct subjob *subjob, struct error *err)
{
    const char *name;
    json_t *value;

    if (!json_is_object(json))
        return error_set(err, "a sub-job must be a JSON object");
    json_object_foreach (json, name, value) {
        const struct member *member = subjob_members;
        while (member->name && strcmp(member->name, name) != 0)
            member++;
        if (!member->name)
            return error_set(err, "a sub-job has no member \"%.100s\" in version %s", name,
                             PACKAGE_VERSION);
        if (!read_member(value, subjob, member))
            return error_set(err, "the sub-job's \"%s\" has the wrong type or range", name);
    }
    return 0;
}

static int check_meaning(const struct subjob *subjob, struct error *err)
{
    const char *binding = subjob->bind_to ? subjob_binding(subjob->bind_to) : nullptr;

    if (subjob->count == 0 || subjob->executable.place == PLACE_NONE)
        return error_set(err, "a sub-job needs a \"count\" and an \"executable\"");
    if (subjob->executables.count > JOB_MAX_EXECUTABLES)
        return error_set(err, "the sub-job has more than %d \"executables\"", JOB_MAX_EXECUTABLES);
    if (subjob->sync.place != PLACE_NONE && subjob->sync.place != PLACE_SUBMIT)
        return error_set(err, "the sub-job's \"sync\" must be on the submit host");
    if (subjob->bind_to && (!binding || strcmp(binding, subjob->bind_to) != 0))
        return error_set(err, "the sub-job's \"bind_to\" must be core, hwthread, socket or numa");
    for (size_t i = 0; i < subjob->environment.count; i++) {
        const char *entry = subjob->environment.items[i];
        if (entry[0] == '=' || !strchr(entry, '='))
            return error_set(err, "the sub-job's \"environment\" must list NAME=value");
    }
    return 0;
}

int subjob_from_json(const json_t *json, struct subjob *subjob, struct error *err)
{
    *subjob = (struct subjob){};
    if (read_members((json_t *)json, subjob, err) == 0 && check_meaning(subjob, err) == 0)
        return 0;
    subjob_clear(subjob);
    return -1;
}
