#include "daemon/reload/scan.h"

#include <unistd.h>

#include "base/text.h"
#include "config/spool.h"
#include "daemon/reload/losses.h"
#include "daemon/reload/settings_file.h"
#include "engine/quota.h"
#include "sys/places.h"

static const struct {
    const char *path;
    enum file_format format;
} system_places[] = {
    {SYSTEM_CRONTAB, FORMAT_SYSTEM_CRONTAB}, {SYSTEM_CRONTAB_DIRECTORY, FORMAT_SYSTEM_CRONTAB},
    {SPOOL_DEBIAN, FORMAT_CRONTAB},          {SPOOL_RED_HAT, FORMAT_CRONTAB},
    {SYSTEM_ANACRONTAB, FORMAT_ANACRONTAB},
};

static bool is_spool(bool system, uint32_t format)
{
    return system && format == FORMAT_CRONTAB;
}

/* Who gets the mail of the admin's crontabs. A container prints its jobs' output, and seldom has a
 * mailer. */
static const char *default_recipient(const struct reload_parts *parts)
{
    return parts->options->container ? NULL : owners_name(parts->owners, OWNER_ADMIN);
}

struct jobfile_options scan_file_options(const struct reload_parts *parts,
                                         const struct settings *settings, enum file_format format,
                                         uint32_t owner, const char *user)
{
    struct job_load limit = quota_limit(owner, settings->users.max_jobs);

    return (struct jobfile_options){
        .format = format,
        .zones = parts->engine->zones,
        .now = engine_now(parts->engine),
        .user = user,
        .owner = user ? user : default_recipient(parts),
        .max_jobs = (size_t)limit.jobs,
        .max_bytes = (size_t)limit.bytes,
        .seven_fields = parts->options->container,
        .in_container = parts->options->container,
        .defaults = settings->defaults,
    };
}

void scan_destroy(struct file_scan *scan)
{
    if (scan->reader)
        jobfile_reader_free(scan->reader);
    scan->reader = NULL;
}

/* A file with errors or traps is parsed in every pass, since the cause may lie in another file. */
static void ask_to_begin(const struct file_scan *scan, struct file_task *task)
{
    const struct reload_parts *parts = scan->parts;
    struct file_record request = {ASK_SCAN, .name = default_recipient(parts)};
    const struct source *source;
    struct buf known = {0};

    for (uint32_t id = 0; (source = sources_next(parts->sources, &id));) {
        uint64_t number = file_record_known(source->path, source->hash);
        if (source->hash && !source->errors && !source->traps)
            buf_add(&known, &number, sizeof(number));
    }
    request.flags = (scan->settings->auto_reload ? SCAN_AUTO_RELOAD : 0) |
                    (parts->engine->phase == ENGINE_LOADING ? SCAN_HURRIED : 0);
    request.data = known.data;
    request.size = known.len;
    file_task_ask(task, &request);
    buf_destroy(&known);
}

static void ask_for_place(const struct file_scan *scan, struct file_task *task, const char *path,
                          enum file_format format, uint32_t flags)
{
    if (scan->scope == SCAN_EVERYTHING || is_spool(flags & PLACE_SYSTEM, format))
        file_task_ask(task, &(struct file_record){ASK_PLACE, flags, format, .name = path});
}

/* Only the host's own daemon answers for the host's crontabs. */
static bool is_hosts_own(const struct options *options)
{
    char *directory = places_config_directory(true);
    char *usual = mem_printf("%s/" SETTINGS_FILE_NAME, directory);
    bool is_own = geteuid() == 0 && !options->container && options->config &&
                  strcmp(options->config, usual) == 0;

    free(usual);
    free(directory);
    return is_own;
}

static void ask_for_system_places(const struct file_scan *scan, struct file_task *task)
{
    bool loads = scan->settings->system_crontabs && geteuid() == 0;
    bool surveys = !loads && scan->scope == SCAN_EVERYTHING && is_hosts_own(scan->parts->options);

    for (size_t i = 0; i < ARRAY_SIZE(system_places); i++) {
        if (loads || (surveys && system_places[i].format != FORMAT_ANACRONTAB))
            ask_for_place(scan, task, system_places[i].path, system_places[i].format,
                          PLACE_SYSTEM | (surveys ? PLACE_SURVEY : 0));
    }
    if (loads)
        file_task_ask(task, &(struct file_record){ASK_STAMPS, .name = ANACRON_SPOOL,
                                                  .data = ANACRON_PROGRAM,
                                                  .size = strlen(ANACRON_PROGRAM)});
}

void scan_ask(const struct file_scan *scan, struct file_task *task)
{
    const struct options *options = scan->parts->options;
    struct file_record settings = settings_file_request(options);

    ask_to_begin(scan, task);
    if (options->config && scan->scope == SCAN_EVERYTHING)
        file_task_ask(task, &settings);
    for (size_t i = 0; i < options->place_count; i++)
        ask_for_place(scan, task, options->places[i].path, options->places[i].format,
                      options->places[i].required ? PLACE_REQUIRED : 0);
    ask_for_system_places(scan, task);
    file_task_end_request(task);
}

void scan_begin(struct file_scan *scan)
{
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(scan->parts->sources, &id));) {
        bool in_scope = scan->scope == SCAN_EVERYTHING || is_spool(source->system, source->format);
        source->fate = in_scope ? FATE_REMOVE : FATE_KEEP;
        source->loses_jobs = false;
    }
    if (scan->settings->system_crontabs && geteuid() != 0)
        problems_add(scan->problems, true, scan->parts->options->config, 0, 0,
                     "system_crontabs needs a daemon that runs as root");
}

/* False if another place has led to the same file already. */
static bool keep(struct source *source, const struct file_record *answer)
{
    if (source->fate != FATE_REMOVE)
        return false;
    source->fate = FATE_KEEP;
    source->system = answer->flags & PLACE_SYSTEM;
    return true;
}

static struct staged_file *stage(struct file_scan *scan, struct source *source, uint32_t format,
                                 uint32_t owner)
{
    struct staged_file *file = ARRAY_PUSH(scan->staging->files, scan->staging->count);

    *file = (struct staged_file){source, (enum file_format)format, .owner = owner};
    return file;
}

/* `system` is not stored, and at start-up another cron may have charge of such a file's jobs. */
void scan_keep_all(struct file_scan *scan, const char *reason)
{
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(scan->parts->sources, &id));) {
        source->fate = FATE_KEEP;
        for (size_t i = 0; scan->settings->system_crontabs && i < ARRAY_SIZE(system_places); i++)
            source->system |= source_is_in_place(source->path, system_places[i].path);
    }
    problems_add(scan->problems, true, "aecrond", 0, 0, "no file can be read: %s", reason);
}

/* The files of the place may well be there still, so their jobs stay. If it gives no answer, each
 * of them gets the error, so that `aectl why` tells of it. */
static void take_unlisted(struct file_scan *scan, const struct file_record *answer)
{
    bool is_told = false;
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(scan->parts->sources, &id));) {
        if (source_is_in_place(source->path, answer->name) && keep(source, answer) &&
            answer->error == FILES_ERROR_SILENT && !text_ends_with(source->path, "/")) {
            staged_file_complain(stage(scan, source, source->format, source->owner), NULL, "%s",
                                 answer->data);
            is_told = true;
        }
    }
    if (!is_told)
        problems_add(scan->problems, true, answer->name, 0, 0, "%s", answer->data);
}

static void take_directory(struct file_scan *scan, const struct file_record *answer)
{
    char *path = mem_printf("%s/", answer->name);
    struct source *source = sources_need(scan->parts->sources, path);

    free(path);
    if (source->fate != FATE_REMOVE)
        return;
    struct directory_verdict verdict = losses_judge_directory(scan->parts->sources, source, answer);
    if (!verdict.hash || !keep(source, answer) ||
        (verdict.hash == source->hash && !verdict.error && !source->errors))
        return;
    struct staged_file *file = stage(scan, source, answer->format, OWNER_ADMIN);
    source->fate = FATE_REPLACE;
    file->hash = verdict.hash;
    if (verdict.error)
        staged_file_complain(file, NULL, "%s", verdict.error);
    scan->awaits_mount |= verdict.error != NULL;
}

static void begin_parsing(struct file_scan *scan, struct staged_file *file,
                          const struct file_record *answer)
{
    const struct reload_parts *parts = scan->parts;
    const char *path = file->source->path;
    const char *user = is_spool(file->source->system, file->format) ? strrchr(path, '/') + 1 : NULL;

    if (file->owner != OWNER_ADMIN && !scan->dry) {
        owners_suggest(parts->owners, file->owner, user);
        lookups_refresh(parts->lookups, file->owner);
    }
    file->hash = answer->number;
    scan->options = scan_file_options(parts, scan->settings, file->format, file->owner, user);
    scan->options.path = path;
    scan->reader = jobfile_reader_new(&scan->options, answer->data, answer->size, &file->parsed);
}

static void take_file(struct file_scan *scan, const struct file_record *answer)
{
    const char *config = scan->parts->options->config;

    if (config && strcmp(answer->name, config) == 0)
        return;
    struct source *source = sources_need(scan->parts->sources, answer->name);
    if (!keep(source, answer) || answer->kind == TELL_UNCHANGED)
        return;
    struct staged_file *file =
        stage(scan, source, answer->format, owners_owner_of(scan->parts->owners, answer->uid));
    if (answer->kind == TELL_UNREADABLE)
        staged_file_complain(file, NULL, "%s", answer->data);
    else if (!losses_take_emptied(file, answer))
        begin_parsing(scan, file, answer);
}

static void take_surveyed(struct file_scan *scan, const struct file_record *answer)
{
    if (scan->unloaded_place || answer->kind != TELL_CHANGED ||
        !cron_probe_needs_cron(answer->data))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(system_places); i++) {
        if (source_is_in_place(answer->name, system_places[i].path))
            scan->unloaded_place = system_places[i].path;
    }
}

static void take_timers(struct file_scan *scan, const struct file_record *answer)
{
    struct source *source = sources_need(scan->parts->sources, answer->name);

    if (scan->dry)
        return;
    free(source->timers);
    source->timers = answer->size ? mem_strdup(answer->data) : NULL;
}

void scan_take(struct file_scan *scan, const struct file_record *answer)
{
    if (answer->flags & PLACE_SURVEY)
        take_surveyed(scan, answer);
    else if (answer->kind == TELL_MISSING)
        problems_add(scan->problems, true, answer->name, 0, 0, "%s", answer->data);
    else if (answer->kind == TELL_DIRECTORY || answer->kind == TELL_ABSENT)
        take_directory(scan, answer);
    else if (answer->kind == TELL_STAMP)
        periodic_add_stamp(scan->periodic, answer);
    else if (answer->kind == TELL_TIMERS)
        take_timers(scan, answer);
    else if (answer->kind == TELL_UNLISTED)
        take_unlisted(scan, answer);
    else
        take_file(scan, answer);
}

static struct staged_file *last_file(const struct file_scan *scan)
{
    return &scan->staging->files[scan->staging->count - 1];
}

static enum lookup look_up_owner(const struct file_scan *scan, uint32_t *owner)
{
    const struct reload_parts *parts = scan->parts;

    return lookups_find_owner(parts->engine->phase == ENGINE_LOADING ? NULL : parts->lookups,
                              parts->owners, last_file(scan)->parsed.owner, owner);
}

bool scan_awaits_owner(const struct file_scan *scan)
{
    uint32_t owner;

    return scan->seeks_owner && look_up_owner(scan, &owner) == LOOKUP_PENDING;
}

static void take_owner(struct file_scan *scan)
{
    struct staged_file *file = last_file(scan);
    uint32_t owner;
    enum lookup lookup = look_up_owner(scan, &owner);

    scan->seeks_owner = lookup == LOOKUP_PENDING;
    if (lookup == LOOKUP_DONE)
        file->owner = owner;
    if (lookup != LOOKUP_UNKNOWN)
        return;
    file->source->fate = FATE_KEEP;
    if (scan->parts->engine->phase == ENGINE_LOADING)
        scan->needs_another = true;
    else
        staged_file_complain(file, NULL, "owner: this daemon knows no user \"%s\"",
                             file->parsed.owner);
}

bool scan_parse(struct file_scan *scan)
{
    if (scan->seeks_owner) {
        take_owner(scan);
        return true;
    }
    if (!scan->reader)
        return false;
    if (jobfile_reader_step(scan->reader))
        return true;
    scan_destroy(scan);
    struct staged_file *file = last_file(scan);
    file->source->fate = file->parsed.unusable ? FATE_KEEP : FATE_REPLACE;
    scan->seeks_owner = file->parsed.owner && !file->parsed.unusable;
    return true;
}
