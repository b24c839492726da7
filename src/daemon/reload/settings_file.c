#include "daemon/reload/settings_file.h"

#include "daemon/reload/report.h"

#define NO_GOOD_SETTINGS "the settings have errors, and there are no earlier ones to go on with"

void settings_file_init(struct settings_file *file)
{
    settings_init(&file->proposed);
}

void settings_file_destroy(struct settings_file *file)
{
    settings_destroy(&file->proposed);
    buf_destroy(&file->bundle);
}

struct file_record settings_file_request(const struct options *options)
{
    return (struct file_record){ASK_SETTINGS, options->config_required ? PLACE_REQUIRED : 0,
                                .name = options->config};
}

static bool parse(struct settings *settings, const struct buf *bundle, struct zones *zones,
                  struct problems *problems)
{
    settings_destroy(settings);
    settings_init(settings);
    return settings_read_bundle(settings, bundle, zones, problems);
}

static struct buf copy_bundle(const struct file_record *result)
{
    struct buf bundle = {0};

    buf_add(&bundle, result->data, result->size);
    return bundle;
}

static bool is_readable(const struct settings_file *file, const struct file_record *result,
                        struct problems *problems)
{
    if (result->error)
        problems_add(problems, true,
                     result->name && *result->name ? result->name : file->options->config, 0, 0,
                     "%s", result->data);
    return !result->error;
}

static bool parse_proposal(struct settings_file *file, const struct file_record *result,
                           struct problems *problems)
{
    struct buf bundle = copy_bundle(result);
    bool ok = parse(&file->proposed, &bundle, file->zones, problems);

    buf_destroy(&bundle);
    return ok;
}

bool settings_file_propose(struct settings_file *file, const struct file_record *result,
                           struct problems *problems)
{
    bool same = result->size == file->bundle.len &&
                memcmp(result->data, buf_str(&file->bundle), result->size) == 0;

    return is_readable(file, result, problems) && !same && parse_proposal(file, result, problems);
}

void settings_file_save(const struct settings_file *file)
{
    const char *path = file->options->config;

    state_put_settings(&file->database->deferred, path ? path : "", &file->bundle);
}

static bool has_lost_a_file(const struct buf *before, const struct buf *after)
{
    struct settings_text text;

    for (size_t offset = 0; settings_bundle_next(before, &offset, &text);) {
        if (!settings_bundle_has(after, text.path))
            return true;
    }
    return false;
}

void settings_file_adopt(struct settings_file *file, const struct file_record *result)
{
    struct settings old = *file->in_force;
    struct buf bundle = copy_bundle(result);
    bool vanished = has_lost_a_file(&file->bundle, &bundle);

    *file->in_force = file->proposed;
    file->proposed = old;
    buf_destroy(&file->bundle);
    file->bundle = bundle;
    settings_file_save(file);
    events_raise(file->events,
                 &(struct event){.kind = EVENT_SETTINGS, .name = vanished ? "vanished" : NULL});
}

/* A database of schema 1 holds the bare content of one file, which never starts with a NUL. */
static bool load_bundle(struct store *store, const char *path, struct buf *bundle)
{
    struct buf stored = {0};
    bool ok = state_load_settings(store, path, &stored);

    if (*buf_str(&stored))
        settings_bundle_add(bundle, path ? path : SETTINGS_FILE_NAME, stored.data, stored.len);
    else
        buf_add(bundle, stored.data, stored.len);
    buf_destroy(&stored);
    return ok;
}

static bool adopt_stored(struct settings_file *file)
{
    struct problems ignored = {0};
    struct buf bundle = {0};
    bool ok = load_bundle(file->database->store, file->options->config, &bundle) &&
              parse(&file->proposed, &bundle, file->zones, &ignored);

    if (ok)
        settings_file_adopt(file,
                            &(struct file_record){.data = buf_str(&bundle), .size = bundle.len});
    problems_destroy(&ignored);
    buf_destroy(&bundle);
    return ok;
}

bool settings_file_load(struct settings_file *file, const struct file_record *result,
                        struct error *err)
{
    const struct file_record *content = result ? result : &(struct file_record){.data = ""};
    struct problems problems = {0};
    bool is_good =
        is_readable(file, content, &problems) && parse_proposal(file, content, &problems);
    bool is_stored = !is_good && adopt_stored(file);

    /* With the stored settings in force, the first reload pass logs what is wrong with the file. */
    if (!is_stored)
        reload_log_problems(&problems);
    if (is_good)
        settings_file_adopt(file, content);
    problems_destroy(&problems);
    return is_good || is_stored || error_set(err, NO_GOOD_SETTINGS);
}

bool settings_file_load_stored(struct settings *settings, struct store *store, struct zones *zones,
                               struct error *err)
{
    struct problems ignored = {0};
    struct buf bundle = {0};

    load_bundle(store, NULL, &bundle);
    bool ok = parse(settings, &bundle, zones, &ignored);
    problems_destroy(&ignored);
    buf_destroy(&bundle);
    return ok || error_set(err, NO_GOOD_SETTINGS);
}
