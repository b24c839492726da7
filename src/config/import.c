/* A crontab gives each of its jobs a copy of the variables and the mail settings. To keep the
 * YAML short, the import cuts each definition into pieces (one variable, or all the values of
 * one key) and counts them. The pieces that every job has go under `defaults`. A job's name
 * loses its hash if the shorter name is still unique. */
#include "config/import.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/mem.h"
#include "config/crontab/naming.h"
#include "config/yaml/writer.h"
#include "job/job.h"
#include "schedule/lint.h"

#define SLOTS_COMPARED 100

/* After this long the calendar's dates and weekdays repeat. */
#define CALENDAR_CYCLE_MS (28 * (365 * DAY_MS + 6 * HOUR_MS))

/* Counts how often each text occurs. The texts are borrowed. */
struct text_counts {
    struct text_count {
        const char *text;
        size_t size, count;
    } * items;
    size_t count;
    struct index index;
};

/* Add `more` to the count of a text, and give the count. */
static size_t text_counts_add(struct text_counts *counts, const char *text, size_t size,
                              size_t more)
{
    uint64_t hash = hash_bytes(0, text, size);

    for (uint32_t probe = 0, at; counts->items && index_next(&counts->index, hash, &probe, &at);) {
        struct text_count *counted = &counts->items[at];
        if (counted->size == size && memcmp(counted->text, text, size) == 0)
            return counted->count += more;
    }
    index_add(&counts->index, hash, (uint32_t)counts->count);
    *ARRAY_PUSH(counts->items, counts->count) = (struct text_count){text, size, more};
    return more;
}

static void text_counts_destroy(struct text_counts *counts)
{
    free(counts->items);
    index_destroy(&counts->index);
}

/* The size in bytes of the piece that starts here: one variable, or all the items of a field. */
static size_t piece_size(const char *piece)
{
    const char *end = piece + strlen(piece) + 1;

    while (*end == *piece && !(fields[item_field(piece)].flags & FIELD_PAIRS))
        end += strlen(end) + 1;
    return (size_t)(end - piece);
}

/* Read a crontab, and leave out its bad lines. */
static void read_good_lines(const struct jobfile_options *options, const char *content, size_t size,
                            struct jobfile *crontab)
{
    struct jobfile_options with_comments = *options;
    size_t kept = 0;

    with_comments.comments = true;
    jobfile_read(&with_comments, content, size, crontab);
    for (size_t i = 0; i < crontab->count; i++) {
        if (crontab->jobs[i].broken)
            free(crontab->jobs[i].named);
        else
            crontab->jobs[kept++] = crontab->jobs[i];
    }
    crontab->count = kept;
}

struct crontab_import {
    struct jobfile crontab;
    bool hashed; /* the names of the jobs end with a hash */
    struct text_counts pieces, short_names;
};

/* The length of the name without its hash, and without the number of a repeated line. */
static size_t short_size(const struct crontab_import *import, const struct file_job *job)
{
    const char *name = job->named, *dash = strrchr(name, '-');

    if (!import->hashed || job->is_labelled)
        return strlen(name);
    return (size_t)(dash - name) -
           (strlen(dash + 1) == NAMING_HASH_CHARS ? 0 : NAMING_HASH_CHARS + 1);
}

static bool may_be_shared(const char *piece)
{
    enum field_id id = item_field(piece);

    return !(fields[id].flags & (FIELD_TRIGGER | FIELD_PROGRAM)) && id != FIELD_DESCRIPTION &&
           id != FIELD_STDIN;
}

static void survey(struct crontab_import *import)
{
    for (size_t i = 0; i < import->crontab.count; i++) {
        const char *named = import->crontab.jobs[i].named;
        size_t size = short_size(import, &import->crontab.jobs[i]);
        text_counts_add(&import->short_names, named, size, 1);
        if (named[size])
            text_counts_add(&import->short_names, named, strlen(named), 1);
        for (const char *piece = named_def(named); *piece; piece += piece_size(piece)) {
            if (may_be_shared(piece))
                text_counts_add(&import->pieces, piece, piece_size(piece), 1);
        }
    }
}

static void note_reversed(void *found, enum lint_kind kind, const char *message)
{
    (void)message;
    *(bool *)found |= kind == LINT_REVERSED;
}

static void add_piece(struct buf *def, const char *piece)
{
    bool reversed = false;

    if (item_field(piece) == FIELD_SCHEDULE)
        lint_expression(item_value(piece), note_reversed, &reversed);
    if (!reversed) {
        buf_add(def, piece, piece_size(piece));
        return;
    }
    buf_add_char(def, FIELD_SCHEDULE);
    lint_drop_reversed(def, item_value(piece));
    buf_add_char(def, '\0');
}

/* Put in `out` the pieces of `def` that all the jobs have if `shared`, or else the other pieces. */
static void select_pieces(struct buf *out, struct crontab_import *import, const char *def,
                          bool shared)
{
    size_t jobs = import->crontab.count;

    buf_clear(out);
    for (const char *piece = def; *piece; piece += piece_size(piece)) {
        if (shared == (jobs > 1 && may_be_shared(piece) &&
                       text_counts_add(&import->pieces, piece, piece_size(piece), 0) == jobs))
            add_piece(out, piece);
    }
}

static void write_jobs(struct crontab_import *import, const char *owner, struct buf *yaml)
{
    const struct jobfile *crontab = &import->crontab;
    struct buf def = {0};

    select_pieces(&def, import, crontab->count ? named_def(crontab->jobs[0].named) : "", true);
    struct job_writer *writer = job_writer_new(yaml, owner, buf_str(&def));
    for (size_t i = 0; i < crontab->count; i++) {
        const char *named = crontab->jobs[i].named;
        size_t size = short_size(import, &import->crontab.jobs[i]);
        bool unique = text_counts_add(&import->short_names, named, size, 0) == 1;
        char *name = mem_copy(named, unique ? size : strlen(named));
        select_pieces(&def, import, named_def(named), false);
        job_writer_add(writer, name, buf_str(&def));
        free(name);
    }
    job_writer_finish(writer);
    buf_destroy(&def);
}

bool import_crontab(const struct jobfile_options *options, const char *content, size_t size,
                    struct buf *yaml, struct problems *problems)
{
    struct crontab_import import = {.hashed = options->format == FORMAT_CRONTAB ||
                                              options->format == FORMAT_SYSTEM_CRONTAB};

    read_good_lines(options, content, size, &import.crontab);
    if (!import.crontab.unusable) {
        survey(&import);
        write_jobs(&import, options->yaml_owner, yaml);
    }
    bool ok = import.crontab.problems.errors == 0;
    problems_add_all(problems, &import.crontab.problems);
    text_counts_destroy(&import.pieces);
    text_counts_destroy(&import.short_names);
    jobfile_destroy(&import.crontab);
    return ok;
}

static bool work_out_slots(const struct jobfile_options *options, const char *def,
                           struct schedule *schedule)
{
    enum field_id culprit;
    struct error ignored;
    struct job job;

    job_unpack(&job, def);
    return job_schedule(&job, options->zones, 0, schedule, &culprit, &ignored);
}

static bool same_slots(const struct jobfile_options *options, const char *def, const char *other)
{
    struct wall at = options->now, end = wall_add(at, CALENDAR_CYCLE_MS);
    const char *text = def_get(def, FIELD_SCHEDULE), *other_text = def_get(other, FIELD_SCHEDULE);
    struct schedule a, b;

    if (!work_out_slots(options, def, &a) || !work_out_slots(options, other, &b) ||
        (a.kind == SCHEDULE_BOOT) != (b.kind == SCHEDULE_BOOT))
        return false;
    for (int i = 0; i < SLOTS_COMPARED; i++) {
        struct wall next_a = {0}, next_b = {0};
        bool more = schedule_next(&a, at, &next_a);
        if (more != schedule_next(&b, at, &next_b) || (more && next_a.ms != next_b.ms))
            return false;
        if (!more)
            return true;
        at = next_a;
    }
    /* An expression that was rewritten may differ only on rare dates. */
    return (text && other_text && strcmp(text, other_text) == 0) ||
           schedule_count(&a, at, end) == schedule_count(&b, at, end);
}

/* A field in which the two differ, the order of variables aside; FIELD_NONE if there is none. */
static enum field_id find_difference(const char *def, const char *other)
{
    const char *const defs[] = {def, other};
    enum field_id found = FIELD_NONE;
    struct text_counts pieces = {0};

    for (size_t i = 0; i < ARRAY_SIZE(defs); i++) {
        for (const char *piece = defs[i]; *piece; piece += piece_size(piece))
            text_counts_add(&pieces, piece, piece_size(piece), 1);
    }
    for (size_t i = 0; i < pieces.count && !found; i++) {
        enum field_id id = item_field(pieces.items[i].text);
        if (pieces.items[i].count == 1 && id != FIELD_SCHEDULE && id != FIELD_DESCRIPTION)
            found = id;
    }
    text_counts_destroy(&pieces);
    return found;
}

static bool check_usable(const struct jobfile *file, const char *what, struct error *err)
{
    for (size_t i = 0; file->unusable && i < file->problems.count; i++) {
        const struct problem *problem = &file->problems.items[i];
        if (problem->is_error)
            return error_set(err, "%s cannot be read: line %" PRIu32 ": %s", what, problem->line,
                             problem->message);
    }
    return true;
}

static bool compare(const struct jobfile_options *options, const struct jobfile *crontab,
                    const struct jobfile *copy, size_t *jobs, struct error *err)
{
    if (crontab->count != copy->count)
        return error_set(err, "the crontab has %zu jobs, and the YAML has %zu", crontab->count,
                         copy->count);
    for (; *jobs < crontab->count; ++*jobs) {
        const struct file_job *line = &crontab->jobs[*jobs], *job = &copy->jobs[*jobs];
        enum field_id id = find_difference(named_def(line->named), named_def(job->named));
        if (!id && !same_slots(options, named_def(line->named), named_def(job->named)))
            id = FIELD_SCHEDULE;
        if (id)
            return error_set(err, "%s differs from line %" PRIu32 " of %s in its %s", job->named,
                             line->line, options->path, fields[id].key);
    }
    return true;
}

bool import_verify(const struct jobfile_options *options, const char *content, size_t size,
                   const struct buf *yaml, size_t *jobs, struct error *err)
{
    struct jobfile_options as_yaml = {.path = options->path, .zones = options->zones};
    struct jobfile crontab, copy;

    *jobs = 0;
    read_good_lines(options, content, size, &crontab);
    jobfile_read(&as_yaml, buf_str(yaml), yaml->len, &copy);
    bool ok = check_usable(&crontab, "the crontab", err) && check_usable(&copy, "the YAML", err) &&
              compare(options, &crontab, &copy, jobs, err);
    jobfile_destroy(&crontab);
    jobfile_destroy(&copy);
    return ok;
}
