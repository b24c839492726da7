/* The jobs of a document are read as they come, but checked only when the document ends, because
 * `defaults` may follow them. The search for cycles waits for the end of the file. Each phase
 * works on one job at a time, so that the daemon can stop between any two. */
#include "config/yaml/reader.h"

#include <inttypes.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/yaml/job.h"
#include "config/yaml/stream.h"
#include "job/cycle.h"
#include "job/value.h"

enum yamlfile_phase {
    PHASE_READ,
    PHASE_LEFTOVERS, /* jobs that came through an alias or `<<` */
    PHASE_CHECK,
    PHASE_CYCLES,
    PHASE_DONE,
};

/* Where a field of a job was written. Each job's positions end with that of its name, which has
 * FIELD_NONE. */
struct field_position {
    enum field_id id;
    struct file_position place;
};

struct yamlfile {
    struct job_set *set;
    const struct report *report;
    enum yamlfile_phase phase;
    struct yaml_stream *stream;
    struct yamljob job;
    struct buf merged;

    struct yamljob defaults, calendars;
    bool defaults_broken, calendars_broken;
    struct file_position unused_defaults; /* where the defaults are, until a job uses them */

    bool has_owner;   /* this document has that key */
    size_t first_job; /* the index of this document's first job */
    struct map_entries leftovers;
    const struct node *long_mapping;
    struct field_position *marks;
    size_t mark_count;
    size_t next_leftover, next_job, next_mark;

    bool has_after;
    struct cycle_search *cycles;
};

struct yamlfile *yamlfile_new(struct job_set *set, const char *content, size_t size)
{
    struct yamlfile *reader = mem_zalloc(sizeof(*reader));

    reader->set = set;
    reader->report = reader->job.report = reader->defaults.report = &set->report;
    reader->calendars.report = reader->report;
    reader->stream = stream_new(content, size, "jobs", reader->report);
    return reader;
}

void yamlfile_free(struct yamlfile *reader)
{
    if (!reader)
        return;
    stream_free(reader->stream);
    draft_destroy(&reader->job.draft);
    draft_destroy(&reader->defaults.draft);
    draft_destroy(&reader->calendars.draft);
    buf_destroy(&reader->merged);
    map_entries_destroy(&reader->leftovers);
    cycle_search_free(reader->cycles);
    free(reader->marks);
    free(reader);
}

static bool check_name(const struct yamlfile *reader, const struct node *key)
{
    struct error err;

    if (!value_check_name(key->text, &err))
        return report_error(reader->report, key->place, "%s", err.text);

    const struct file_job *other = job_set_find(reader->set, key->text);
    return !other || report_error(reader->report, key->place,
                                  "the job \"%s\" is repeated; it is also on line %" PRIu32,
                                  key->text, other->line);
}

static bool check_shape(const struct yamlfile *reader, const struct node *key)
{
    struct error ignored;

    if (key->next->kind != NODE_SCALAR || node_is_null(key->next))
        return true;
    if (field_find(key->text, &ignored))
        return report_error(reader->report, key->place,
                            "\"%s\" is a key of a job; indent it under the job's name", key->text);
    return report_error(reader->report, key->next->place,
                        "a job must be a mapping, such as {every: 5m, command: date}");
}

static size_t add_job(struct yamlfile *reader, const struct node *key)
{
    if (!node_check_key(key, reader->report) || !check_shape(reader, key))
        return key->weight;

    bool ok = yamljob_read(&reader->job, key->next, "a job");
    if (!check_name(reader, key))
        return key->next->weight;
    job_set_add(reader->set, key->text, draft_def(&reader->job.draft), key->place.line, !ok);
    for (enum field_id id = FIELD_NONE; (id = field_set_next(&reader->job.draft.seen, id));) {
        *ARRAY_PUSH(reader->marks, reader->mark_count) =
            (struct field_position){id, reader->job.places[id]};
    }
    *ARRAY_PUSH(reader->marks, reader->mark_count) =
        (struct field_position){FIELD_NONE, key->place};
    return key->next->weight;
}

static void refuse_top_key(const struct yamlfile *reader, const struct node *key)
{
    struct suggestion suggestion = {.typed = key->text};
    const char *fix =
        "the top level has only jobs, defaults, calendars, owner and keys that start with x-";
    struct error err;

    suggestion_offer(&suggestion, "jobs");
    suggestion_offer(&suggestion, "defaults");
    suggestion_offer(&suggestion, "owner");
    suggestion_offer(&suggestion, "calendars");
    if (field_find(key->text, &err))
        fix = "it belongs to a job, so indent it under \"jobs:\" and the job's name";
    else if (key->next->first && field_find(key->next->first->text, &err))
        fix = "if this is a job, indent it under \"jobs:\"";
    suggestion_fail(&suggestion, "key", &err);
    if (suggestion.best)
        report_add(reader->report, true, key->place, "%s", err.text);
    else
        report_add(reader->report, true, key->place, "%s; %s", err.text, fix);
}

/* Files that were joined by mistake must not hand one owner's jobs and secrets to another. */
#define ONE_DOCUMENT "a file with an owner has all its jobs in the same document as that key"

static void read_owner(struct yamlfile *reader, const struct node *value)
{
    struct jobfile *file = reader->set->file;
    struct error err;
    int64_t unused;

    if (value->kind != NODE_SCALAR || node_is_null(value) || !*value->text) {
        report_add(reader->report, true, value->place, "owner must be the name of a user");
    } else if (!field_parse(FIELD_USER, value->text, &unused, &err)) {
        report_add(reader->report, true, value->place, "owner: %s", err.text);
    } else if (file->owner || reader->first_job > 0) {
        report_add(reader->report, true, value->place, ONE_DOCUMENT);
    } else {
        file->owner = mem_strdup(value->text);
        reader->has_owner = true;
    }
}

static bool check_against_owner(const struct yamlfile *reader, const char *def,
                                struct file_position place)
{
    const char *owner = reader->set->file->owner;

    if (!owner)
        return true;
    if (!reader->has_owner)
        return report_error(reader->report, place, ONE_DOCUMENT);
    DEF_EACH (item, def) {
        if (strcmp(owner, "root") != 0 && item_is_for_admin(item, owner))
            return report_error(reader->report, place, "only root's jobs may set %s",
                                fields[item_field(item)].key);
    }
    return true;
}

static void read_top_key(struct yamlfile *reader, const struct node *key)
{
    const struct node *value = key->next;

    if (strcmp(key->text, "defaults") == 0) {
        reader->defaults_broken = !yamljob_read(&reader->defaults, value, "defaults");
        reader->unused_defaults = key->place;
        draft_def(&reader->defaults.draft);
    } else if (strcmp(key->text, "owner") == 0) {
        read_owner(reader, value);
    } else if (strcmp(key->text, "calendars") == 0) {
        draft_clear(&reader->calendars.draft);
        reader->calendars_broken = !yamljob_add(&reader->calendars, FIELD_CALENDARS, value);
        draft_def(&reader->calendars.draft);
    } else if (strcmp(key->text, "jobs") != 0) {
        if (!text_starts_with(key->text, "x-"))
            refuse_top_key(reader, key);
    } else if (value->kind == NODE_LIST && value->first) {
        report_add(reader->report, true, value->place,
                   "jobs must be a mapping from names to jobs, not a list; write \"NAME:\" in "
                   "place of each \"-\"");
    } else if (value->kind != NODE_LIST) {
        reader->long_mapping = value;
        map_entries_read(&reader->leftovers, value, "jobs", reader->report);
    }
}

static void read_root(struct yamlfile *reader, const struct node *root)
{
    struct map_entries entries;

    if (root->kind == NODE_LIST || (root->kind == NODE_SCALAR && !node_is_null(root))) {
        report_add(reader->report, true, root->place, "the file must start with \"jobs:\", %s",
                   root->kind == NODE_LIST ? "and name each job in place of its \"-\""
                                           : "and aectl import turns a crontab into such a file");
        return;
    }
    map_entries_read(&entries, root, "the file", reader->report);
    for (size_t i = 0; i < entries.count && !report_is_full(reader->report); i++)
        read_top_key(reader, entries.items[i].key);
    map_entries_destroy(&entries);
}

static const char *find_def(void *context, const char *name)
{
    const struct file_job *job = job_set_find(context, name);

    return job && !job->broken ? named_def(job->named) : NULL;
}

static void end_file(struct yamlfile *reader)
{
    if (reader->unused_defaults.line && reader->set->file->count)
        report_warning(reader->report, reader->unused_defaults,
                       "these defaults apply to no job; move them to the jobs' document");
    reader->next_job = 0;
    reader->cycles = cycle_search_new(find_def, reader->set);
    reader->phase = reader->has_after ? PHASE_CYCLES : PHASE_DONE;
}

static size_t read_on(struct yamlfile *reader)
{
    const struct node *node;

    switch (stream_next(reader->stream, &node)) {
    case STREAM_ENTRY:
        return add_job(reader, node);
    case STREAM_DOCUMENT:
        read_root(reader, node);
        reader->phase = PHASE_LEFTOVERS;
        return node->weight;
    case STREAM_END:
        end_file(reader);
        return 0;
    case STREAM_FAILED:
        reader->phase = PHASE_DONE;
        return 0;
    default:
        return STEP_BYTES / 4;
    }
}

static size_t add_leftover(struct yamlfile *reader)
{
    if (reader->next_leftover == reader->leftovers.count) {
        map_entries_destroy(&reader->leftovers);
        reader->next_leftover = 0;
        reader->phase = PHASE_CHECK;
        return 0;
    }
    const struct map_entry *entry = &reader->leftovers.items[reader->next_leftover++];
    const struct file_job *own = job_set_find(reader->set, entry->key->text);
    bool overridden = own && entry->mapping != reader->long_mapping &&
                      own >= reader->set->file->jobs + reader->first_job;

    return overridden ? 0 : add_job(reader, entry->key);
}

static size_t check_job(struct yamlfile *reader)
{
    struct jobfile *file = reader->set->file;
    struct file_position places[FIELD_COUNT];

    if (reader->next_job == file->count) {
        reader->first_job = file->count;
        reader->has_owner = false;
        reader->mark_count = reader->next_mark = 0;
        reader->phase = PHASE_READ;
        return 0;
    }
    struct file_job *job = &file->jobs[reader->next_job++];
    const struct field_position *mark = &reader->marks[reader->next_mark];
    memcpy(places, reader->defaults.places, sizeof(places));
    for (; mark->id != FIELD_NONE; mark++)
        places[mark->id] = mark->place;
    reader->next_mark = (size_t)(mark + 1 - reader->marks);
    reader->unused_defaults.line = 0;
    if (field_set_next(&reader->defaults.draft.seen, FIELD_NONE)) {
        def_merge(&reader->merged, named_def(job->named), buf_str(&reader->defaults.draft.def));
        job_set_redefine(reader->set, job, reader->merged.data);
    }
    if (reader->calendars.draft.def.len && def_get(named_def(job->named), FIELD_EXCEPT)) {
        def_merge_calendars(&reader->merged, named_def(job->named),
                            reader->calendars.draft.def.data);
        job_set_redefine(reader->set, job, reader->merged.data);
    }

    const char *def = named_def(job->named);
    job->broken |= reader->defaults_broken || reader->calendars_broken;
    job->broken |= !job_set_check(reader->set, job->named, def, places, mark->place, job->broken);
    job->broken |= !check_against_owner(reader, def, mark->place);
    reader->has_after |= def_get(def, FIELD_AFTER) != NULL;
    return def_size(def);
}

static size_t seek_cycles(struct yamlfile *reader)
{
    const struct jobfile *file = reader->set->file;
    const char *culprit;
    struct error err;

    if (cycle_search_is_busy(reader->cycles)) {
        if (!cycle_search_step(reader->cycles, &culprit, &err)) {
            struct file_job *job = job_set_find(reader->set, culprit);
            job->broken = true;
            report_add(reader->report, true, (struct file_position){job->line, 0}, "%s", err.text);
        }
    } else if (reader->next_job == file->count) {
        reader->phase = PHASE_DONE;
    } else {
        const char *named = file->jobs[reader->next_job++].named;
        if (def_get(named_def(named), FIELD_AFTER))
            cycle_search_from(reader->cycles, named);
    }
    return 0;
}

size_t yamlfile_work(struct yamlfile *reader)
{
    static size_t (*const phases[])(struct yamlfile *) = {
        [PHASE_READ] = read_on,
        [PHASE_LEFTOVERS] = add_leftover,
        [PHASE_CHECK] = check_job,
        [PHASE_CYCLES] = seek_cycles,
    };

    if (reader->phase == PHASE_DONE || report_is_full(reader->report))
        return 0;
    return STEP_PIECE_BYTES + phases[reader->phase](reader);
}
