#include "daemon/reload/renamed_lines.h"

#include "base/hash.h"
#include "engine/jobs.h"

struct removed_line {
    uint64_t key;
    char *name; /* NULL once a new job has been taken for it */
};

static uint64_t key_of(uint32_t source, const char *def)
{
    const char *user = def_get(def, FIELD_USER);

    return hash_text(hash_number(def_hash(def, FIELD_TIMING | FIELD_PROGRAM), source),
                     user ? user : "");
}

static struct removed_line *find(const struct renamed_lines *lines, uint64_t key)
{
    for (uint32_t probe = 0, at; lines->count && index_next(&lines->by_key, key, &probe, &at);) {
        if (lines->items[at].key == key)
            return &lines->items[at];
    }
    return NULL;
}

/* Of several copies of a line, only the first is noted. */
void renamed_lines_note(struct renamed_lines *lines, const struct entry *entry)
{
    uint64_t key = key_of(entry->source, entry_def(entry));

    if (find(lines, key))
        return;
    index_add(&lines->by_key, key, (uint32_t)lines->count);
    *ARRAY_PUSH(lines->items, lines->count) =
        (struct removed_line){key, mem_strdup(entry_name(entry))};
}

void renamed_lines_follow(struct renamed_lines *lines, struct database *database, uint32_t owner,
                          uint32_t source, const char *named)
{
    struct removed_line *line = lines->count ? find(lines, key_of(source, named_def(named))) : NULL;

    if (!line || !line->name || database_recall_job(database, owner, named))
        return;
    struct entry *entry = database_recall_job(database, owner, line->name);
    if (entry && entry->gone)
        jobs_rename(database->engine, entry, named);
    free(line->name);
    line->name = NULL;
}

void renamed_lines_destroy(struct renamed_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->items[i].name);
    free(lines->items);
    index_destroy(&lines->by_key);
    *lines = (struct renamed_lines){0};
}
