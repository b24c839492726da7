#include "daemon/reload/settings_file.h"

#include "daemon/persist/housekeeping.h"
#include "daemon/reload/pass.h"
#include "daemon/reload/watcher.h"

#define SETTINGS_MAX_BYTES MIB

struct config {
    struct settings proposed; /* read, and not adopted */
    struct buf text;          /* of those that are in force */
};

void config_init(struct daemon *daemon)
{
    daemon->config = mem_zalloc(sizeof(*daemon->config));
    settings_init(&daemon->config->proposed);
    settings_init(&daemon->settings);
}

void config_destroy(struct daemon *daemon)
{
    settings_destroy(&daemon->settings);
    settings_destroy(&daemon->config->proposed);
    buf_destroy(&daemon->config->text);
    free(daemon->config);
}

/* No file is as good as an empty one, unless it was named. `pass` is NULL at start. */
static bool read_text(struct daemon *daemon, struct reload_pass *pass, struct buf *text,
                      struct problems *problems)
{
    const char *path = daemon->options.config;
    struct stable_read intake;

    if (!path)
        return true;
    stable_read_open(&intake, daemon, path, TRUST_ROOT, SETTINGS_MAX_BYTES);
    while (stable_read_step(&intake, daemon))
        continue;
    bool ok = !intake.failed || (intake.absent && !daemon->options.config_required);
    if (ok)
        buf_add(text, intake.content.data, intake.content.len);
    else if (!pass || !scan_waits_for(pass, &intake))
        problems_add(problems, true, path, 0, 0, "%s", intake.err.text);
    stable_read_destroy(&intake);
    return ok;
}

/* Into `config->proposed`. */
static bool parse(struct daemon *daemon, const struct buf *text, struct problems *problems)
{
    struct settings *proposed = &daemon->config->proposed;

    settings_destroy(proposed);
    settings_init(proposed);
    return text->len == 0 || settings_read(proposed, daemon->options.config, text->data, text->len,
                                           daemon->zones, problems);
}

static void adopt(struct daemon *daemon, const struct buf *text)
{
    struct config *config = daemon->config;
    struct settings old = daemon->settings;
    bool vanished = text->len == 0 && config->text.len > 0;

    daemon->settings = config->proposed;
    config->proposed = old;
    buf_clear(&config->text);
    buf_add(&config->text, text->data, text->len);
    if (!daemon->options.inspect)
        state_put_settings(daemon->store, daemon->options.config ? daemon->options.config : "",
                           text);
    daemon_apply_settings(daemon);
    if (vanished)
        housekeeping_spare_history(daemon);
}

bool config_load(struct daemon *daemon, struct error *err)
{
    bool inspect = daemon->options.inspect;
    struct problems problems = {0}, ignored = {0};
    struct buf text = {0};
    bool ok =
        !inspect && read_text(daemon, NULL, &text, &problems) && parse(daemon, &text, &problems);

    if (ok)
        apply_log_problems(&problems);
    if (!ok) {
        buf_clear(&text);
        bool stored =
            state_load_settings(daemon->store, inspect ? NULL : daemon->options.config, &text);
        ok = (stored || inspect) && parse(daemon, &text, &ignored);
    }
    if (ok) {
        adopt(daemon, &text);
    } else {
        apply_log_problems(&problems);
        error_format(err, 0,
                     "the settings have errors, and there are no earlier ones to go on with");
    }
    problems_destroy(&problems);
    problems_destroy(&ignored);
    buf_destroy(&text);
    return ok;
}

bool config_take(struct reload_pass *pass)
{
    struct daemon *daemon = pass->daemon;
    struct config *config = daemon->config;
    struct problems *problems = &pass->report.problems;
    struct buf text = {0};

    pass->settings = &daemon->settings;
    pass->report.settings_changed =
        !pass->spools_only && read_text(daemon, pass, &text, problems) &&
        (text.len != config->text.len ||
         memcmp(buf_str(&text), buf_str(&config->text), text.len) != 0) &&
        parse(daemon, &text, problems);
    if (pass->report.settings_changed && pass->dry)
        pass->settings = &config->proposed;
    else if (pass->report.settings_changed)
        adopt(daemon, &text);
    buf_destroy(&text);
    /* They may have turned auto_reload on. */
    if (!pass->dry && pass->report.settings_changed)
        watcher_add(daemon, daemon->options.config, FORMAT_YAML);
    return pass->rest != 0;
}
