#include "schedule/zone.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/text.h"
#include "schedule/zonefile.h"

#define HOST_FILE "/etc/localtime"
#define UTC_RULE "UTC0"

struct zone {
    char name[ZONE_NAME_MAX + 1];
    uint64_t stamp; /* of the name and the source */
    struct offsets *offsets;
};

struct zones {
    struct zone host;
    struct zone **named;
    size_t count;
    struct index by_name;
    struct zone_guesses guesses;
};

const char *zones_directory(void)
{
    const char *directory = getenv("TZDIR");

    return directory && *directory == '/' ? directory : "/usr/share/zoneinfo";
}

/* Set the zone's source; true if that changed the zone. */
static bool set_source(struct zone *zone, const char *source)
{
    uint64_t stamp = hash_text(hash_text(zonefile_stamp(source), source), zone->name);

    if (zone->offsets && zone->stamp == stamp)
        return false;
    offsets_free(zone->offsets);
    zone->offsets = offsets_new(source);
    zone->stamp = stamp;
    return true;
}

/* A value for offsets_new(), which the caller frees; or NULL, and errno says why. */
static char *named_source(const char *name)
{
    /* A container often has no tzdata. */
    if (strcmp(name, "UTC") == 0 || strcmp(name, "Etc/UTC") == 0)
        return mem_strdup(UTC_RULE);
    errno = ENOENT;
    if (!zonefile_is_name(name))
        return NULL;
    char *path = mem_printf("%s/%s", zones_directory(), name);
    if (zonefile_is_readable(path))
        return path;
    free(path);
    return NULL;
}

/* The IANA name in the path of a zone file, or in the link that is there; else NULL. */
static const char *name_in_path(const char *path, char target[PATH_MAX])
{
    static const char directory[] = "zoneinfo/";
    const char *found = strstr(path, directory);

    if (!found) {
        ssize_t len = readlink(path, target, PATH_MAX - 1);
        target[MAX(len, 0)] = '\0';
        found = strstr(target, directory);
    }
    return found && zonefile_is_name(found + strlen(directory)) ? found + strlen(directory) : NULL;
}

/* A name, a rule or a path. */
static const char *host_setting(void)
{
    const char *tz = getenv("TZ");

    return tz ? tz + (*tz == ':') : HOST_FILE;
}

static bool load_host(struct zone *zone)
{
    const char *tz = host_setting(), *name = NULL;
    char target[PATH_MAX];

    if (!*tz || (*tz == '/' && zonefile_stamp(tz) == 0))
        tz = "UTC";
    char *source = named_source(tz);
    if (source)
        name = tz;
    else if (*tz == '/')
        name = name_in_path(tz, target);
    snprintf(zone->name, sizeof(zone->name), "%.*s", ZONE_NAME_MAX, name ? name : "local time");
    bool changed = set_source(zone, source ? source : tz);
    free(source);
    return changed;
}

struct zones *zones_new(void)
{
    return mem_zalloc(sizeof(struct zones));
}

void zones_free(struct zones *zones)
{
    if (!zones)
        return;
    for (size_t i = 0; i < zones->count; i++) {
        offsets_free(zones->named[i]->offsets);
        free(zones->named[i]);
    }
    free(zones->named);
    offsets_free(zones->host.offsets);
    index_destroy(&zones->by_name);
    zone_guesses_destroy(&zones->guesses);
    free(zones);
}

static bool explain_failure(struct zones *zones, const char *name, struct error *err)
{
    if (errno != ENOENT)
        return error_errno(err, "cannot read time zone \"%s\" in %s", name, zones_directory());
    struct suggestion suggestion = {name, zone_guess(&zones->guesses, zones_directory(), name), 0};
    if (suggestion.best && strcmp(suggestion.best, name) != 0)
        return suggestion_fail(&suggestion, "time zone", err);
    if (zones->guesses.name_count <= 1)
        return error_set(err, "unknown time zone \"%.128s\"; install tzdata, as %s has no zones",
                         name, zones_directory());
    return error_set(
        err, "unknown time zone \"%.128s\"; use an IANA name such as Europe/Berlin or UTC", name);
}

static const struct zone *add_named(struct zones *zones, const char *name, uint64_t hash,
                                    struct error *err)
{
    char *source = named_source(name);

    if (!source) {
        explain_failure(zones, name, err);
        return NULL;
    }
    struct zone *zone = mem_zalloc(sizeof(*zone));
    snprintf(zone->name, sizeof(zone->name), "%s", name);
    set_source(zone, source);
    free(source);
    index_add(&zones->by_name, hash, (uint32_t)zones->count);
    *ARRAY_PUSH(zones->named, zones->count) = zone;
    return zone;
}

const struct zone *zones_get(struct zones *zones, const char *name, struct error *err)
{
    if (!name) {
        if (!zones->host.offsets)
            load_host(&zones->host);
        return &zones->host;
    }
    uint64_t hash = hash_text(0, name);
    for (uint32_t probe = 0, place; index_next(&zones->by_name, hash, &probe, &place);) {
        if (strcmp(zones->named[place]->name, name) == 0)
            return zones->named[place];
    }
    return add_named(zones, name, hash, err);
}

/* Does it start as a rule of POSIX does, such as "EST5EDT" or "<+03>-3"? */
static bool is_posix_rule(const char *tz)
{
    size_t letters = 0;

    while (isalpha((unsigned char)tz[letters]))
        letters++;
    const char *close = *tz == '<' ? strchr(tz, '>') : NULL;
    const char *offset = close ? close + 1 : tz + letters;
    return (close || letters >= 3) &&
           isdigit((unsigned char)offset[*offset == '+' || *offset == '-']);
}

/* libc gives UTC for any name that it cannot find, which is right for these. */
static bool means_utc(const char *name)
{
    static const char *const names[] = {"UTC", "UCT", "GMT", "Universal", "Zulu", "Greenwich"};

    name += text_starts_with(name, "Etc/") ? strlen("Etc/") : 0;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcasecmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static bool check_host_file(const char *path, struct error *err)
{
    char target[PATH_MAX];
    const char *name = name_in_path(path, target);
    struct stat info;

    /* A host that has chosen no zone is in UTC. */
    if (strcmp(path, HOST_FILE) == 0 && lstat(path, &info) != 0)
        return true;
    return zonefile_is_readable(path) || (name && means_utc(name)) ||
           error_set(err, "%s is not a readable time zone file%s%s; install tzdata, or set TZ=UTC",
                     path, name ? " for " : "", name ? name : "");
}

bool zones_check_host(struct zones *zones, struct error *err)
{
    const char *tz = host_setting();

    if (*tz == '/')
        return check_host_file(tz, err);
    char *path = mem_printf("%s/%s", zones_directory(), tz);
    bool known = !*tz || means_utc(tz) || is_posix_rule(tz) || zonefile_is_readable(path);
    if (!known)
        explain_failure(zones, tz, err);
    free(path);
    return known || error_set(err, "TZ: %s", err->text);
}

bool zones_host_is_called(const char *abbreviation)
{
    tzset();
    return strcasecmp(abbreviation, tzname[0]) == 0 || strcasecmp(abbreviation, tzname[1]) == 0;
}

bool zones_refresh(struct zones *zones)
{
    struct error ignored;
    /* The host's zone too keeps its offsets while its file is missing. */
    bool changed =
        zones->host.offsets && zones_check_host(zones, &ignored) && load_host(&zones->host);

    for (size_t i = 0; i < zones->count; i++) {
        /* A zone whose file is missing, as during an upgrade of tzdata, keeps its cached
         * offsets. */
        char *source = named_source(zones->named[i]->name);
        changed |= source && set_source(zones->named[i], source);
        free(source);
    }
    zone_guesses_destroy(&zones->guesses);
    return changed;
}

const char *zone_name(const struct zone *zone)
{
    return zone->name;
}

struct zone_span zone_span(const struct zone *zone, int64_t second)
{
    return offsets_find(zone->offsets, second);
}

int zone_offset(const struct zone *zone, struct wall instant)
{
    return zone_span(zone, floor_div(instant.ms, SECOND_MS)).offset;
}

struct wall zone_instant(const struct zone *zone, int64_t local_ms)
{
    for (int64_t from = floor_div(local_ms, SECOND_MS) - ZONE_SHIFT_MAX_S;;) {
        struct zone_span span = zone_span(zone, from);
        int64_t ms = local_ms - span.offset * SECOND_MS;
        if (ms < span.end * SECOND_MS || span.end <= from)
            return (struct wall){MAX(ms, from * SECOND_MS)};
        from = span.end;
    }
}
