#include "job/variables.h"

#include "base/mem.h"
#include "base/table.h"
#include "base/text.h"

#define DISTANCE_MAX 100000000

struct given_value {
    char *pair, *job;
};

struct variable {
    int distance;
    struct given_value first;
    struct given_value other; /* equally near and different; or NULL */
    UT_hash_handle hh;        /* keyed by the name in `first.pair` */
};

static void variable_free(struct variable *variable)
{
    free(variable->first.pair);
    free(variable->first.job);
    free(variable->other.pair);
    free(variable->other.job);
    free(variable);
}

void variables_destroy(struct variables *set)
{
    HASH_RELEASE_ALL(set->table, variable_free);
    set->bytes = 0;
}

static struct variable *find(const struct variables *set, const char *pair)
{
    struct variable *found;

    HASH_FIND(hh, set->table, pair, strcspn(pair, "="), found);
    return found;
}

static size_t size_of(struct given_value value)
{
    return value.pair ? strlen(value.pair) + 1 : 0;
}

static void replace(struct variables *set, const char *pair, const char *job, int distance)
{
    struct variable *old = find(set, pair), *new = mem_zalloc(sizeof(*new));

    if (old) {
        set->bytes -= size_of(old->first) + size_of(old->other);
        HASH_DEL(set->table, old);
        variable_free(old);
    }
    *new = (struct variable){.distance = distance, .first = {mem_strdup(pair), mem_strdup(job)}};
    HASH_ADD_KEYPTR(hh, set->table, new->first.pair, strcspn(pair, "="), new);
    set->bytes += size_of(new->first);
}

static bool is_pair(const char *line)
{
    size_t name_size = text_variable_size(line);

    return name_size > 0 && line[name_size] == '=';
}

static char *next_line(char **rest)
{
    char *line = strsep(rest, "\n");

    for (size_t len = strlen(line); len > 0 && line[len - 1] == '\r'; len--)
        line[len - 1] = '\0';
    return line;
}

bool variables_read_file(struct variables *set, const char *job, const char *file, size_t size,
                         struct error *err)
{
    if (size > VARIABLES_FILE_MAX)
        return error_set(err, "AECRON_OUTPUT exceeds the maximum of %d KiB",
                         (int)(VARIABLES_FILE_MAX / KIB));
    if (memchr(file, '\0', size))
        return error_set(err, "AECRON_OUTPUT has a NUL byte, so it is binary or UTF-16");
    char *copy = mem_copy(file, size), *rest = copy + text_bom_size(file, size);
    bool ok = true;

    for (int number = 1; ok && rest; number++) {
        const char *line = next_line(&rest);
        if (is_pair(line))
            replace(set, line, job, 0);
        else if (line[strspn(line, " \t")])
            ok = error_set(err,
                           "line %d of AECRON_OUTPUT is not NAME=VALUE; a name has letters, digits "
                           "and _, and a value has one line",
                           number);
    }
    free(copy);
    return ok;
}

void variables_each(const char *text,
                    void (*take)(void *context, const char *pair, const char *job, int distance),
                    void *context)
{
    char *copy = mem_strdup(text), *rest = copy, *job = NULL;
    long distance = 0;

    for (char *line; (line = strsep(&rest, "\n"));) {
        if (line[0] == '#') {
            distance = strtol(line + 1, &job, 10);
            job += *job == ' ';
        } else if (job && is_pair(line) && distance >= 0) {
            take(context, line, job, (int)MIN(distance, DISTANCE_MAX));
        }
    }
    free(copy);
}

struct merging {
    struct variables *set;
    int distance;
};

static void offer(void *context, const char *pair, const char *job, int distance)
{
    const struct merging *merging = context;
    struct variable *known = find(merging->set, pair);

    distance += merging->distance;
    if (!known || distance < known->distance) {
        replace(merging->set, pair, job, distance);
    } else if (distance == known->distance && !known->other.pair &&
               strcmp(pair, known->first.pair) != 0) {
        known->other = (struct given_value){mem_strdup(pair), mem_strdup(job)};
        merging->set->bytes += size_of(known->other);
    }
}

void variables_merge(struct variables *set, const char *text, int distance)
{
    variables_each(text, offer, &(struct merging){set, distance});
}

bool variables_agree(const struct variables *set, struct error *err)
{
    for (const struct variable *at = set->table; at; at = at->hh.next) {
        if (!at->other.pair)
            continue;
        int name_size = (int)MIN(strcspn(at->first.pair, "="), 100);
        if (strcmp(at->first.job, at->other.job) == 0)
            return error_set(err, "two runs of %s gave different values for %.*s; run it again",
                             at->first.job, name_size, at->first.pair);
        return error_set(err, "%s and %s gave different values for %.*s; give each its own name",
                         at->first.job, at->other.job, name_size, at->first.pair);
    }
    return true;
}

struct variables_text {
    struct buf text;
    const char *job; /* of the latest heading */
    int distance;
};

static void write_value(struct variables_text *out, struct given_value value, int distance)
{
    if (!value.pair)
        return;
    if (!out->job || distance != out->distance || strcmp(value.job, out->job) != 0)
        buf_printf(&out->text, "#%d %s\n", distance, value.job);
    out->job = value.job;
    out->distance = distance;
    buf_printf(&out->text, "%s\n", value.pair);
}

char *variables_take_text(struct variables *set)
{
    struct variables_text out = {0};

    for (const struct variable *at = set->table; at; at = at->hh.next)
        write_value(&out, at->first, at->distance);
    for (const struct variable *at = set->table; at; at = at->hh.next)
        write_value(&out, at->other, at->distance);
    variables_destroy(set);
    return out.text.data;
}
