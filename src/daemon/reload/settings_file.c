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
    buf_destroy(&file->text);
}

static bool parse(struct settings *settings, const char *path, const char *text, size_t size,
                  struct zones *zones, struct problems *problems)
{
    settings_destroy(settings);
    settings_init(settings);
    return size == 0 || settings_read(settings, path, text, size, zones, problems);
}

static size_t content_size(const struct file_record *result)
{
    return result->error ? 0 : result->size;
}

/* No file is as good as an empty one, unless it was named. */
static bool is_readable(const struct settings_file *file, const struct file_record *result,
                        struct problems *problems)
{
    if (!result->error || (result->error == ENOENT && !file->options->config_required))
        return true;
    problems_add(problems, true, file->options->config, 0, 0, "%s", result->data);
    return false;
}

static bool parse_proposal(struct settings_file *file, const struct file_record *result,
                           struct problems *problems)
{
    return parse(&file->proposed, file->options->config, result->data, content_size(result),
                 file->zones, problems);
}

bool settings_file_propose(struct settings_file *file, const struct file_record *result,
                           struct problems *problems)
{
    size_t size = content_size(result);
    bool same = size == file->text.len && memcmp(result->data, buf_str(&file->text), size) == 0;

    return is_readable(file, result, problems) && !same && parse_proposal(file, result, problems);
}

void settings_file_save(const struct settings_file *file)
{
    const char *path = file->options->config;

    state_put_settings(&file->database->deferred, path ? path : "", &file->text);
}

void settings_file_adopt(struct settings_file *file, const struct file_record *result)
{
    struct settings old = *file->in_force;
    bool vanished = content_size(result) == 0 && file->text.len > 0;

    *file->in_force = file->proposed;
    file->proposed = old;
    buf_clear(&file->text);
    buf_add(&file->text, result->data, content_size(result));
    settings_file_save(file);
    events_raise(file->events,
                 &(struct event){.kind = EVENT_SETTINGS, .name = vanished ? "vanished" : NULL});
}

static bool adopt_stored(struct settings_file *file)
{
    struct problems ignored = {0};
    struct buf text = {0};
    bool ok = state_load_settings(file->database->store, file->options->config, &text);
    struct file_record stored = {.data = buf_str(&text), .size = text.len};

    ok = ok && parse_proposal(file, &stored, &ignored);
    if (ok)
        settings_file_adopt(file, &stored);
    problems_destroy(&ignored);
    buf_destroy(&text);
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
    struct buf text = {0};

    state_load_settings(store, NULL, &text);
    bool ok = parse(settings, "the stored settings", text.data, text.len, zones, &ignored);
    problems_destroy(&ignored);
    buf_destroy(&text);
    return ok || error_set(err, NO_GOOD_SETTINGS);
}
