/* Commands that pause and resume one job, or a window of jobs. */
#include "daemon/commands/pause.h"

#include "base/text.h"
#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "daemon/common/reply_map.h"
#include "daemon/common/window_text.h"
#include "engine/quota.h"

#define PAUSE_OPTIONS (OPTION(FOR) | OPTION(UNTIL) | OPTION(REASON))

/* False after answering with an error. */
static bool read_pause(struct call *call, const struct call_options *options, struct pause *pause)
{
    const char *reason = options->text[OPTION_REASON];
    struct wall now = engine_now(call->engine), from = {options->number[OPTION_FROM]};
    *pause = (struct pause){.from = wall_latest(from, now),
                            .until = {options->number[OPTION_UNTIL]},
                            .reason = reason && *reason ? reason : NULL,
                            .set_by = call->client->owner};
    if (options->text[OPTION_FOR])
        pause->until = wall_add(from.ms ? from : now, options->number[OPTION_FOR]);
    if (options->text[OPTION_FOR] && options->text[OPTION_UNTIL])
        call_fail(call, "INVALID", "give FOR or UNTIL, not both");
    else if ((pause->until.ms || options->text[OPTION_UNTIL]) && pause->until.ms <= pause->from.ms)
        call_fail(call, "INVALID", "the pause would end before it begins");
    else
        return true;
    return false;
}

static enum answer refuse_roots_pause(struct call *call)
{
    return call_fail(call, "NOPERM", "root has paused \"%s\", and only root may change that",
                     call->name);
}

enum answer cmd_job_pause(struct call *call)
{
    struct call_options options;
    struct pause pause;

    if (!call_read_options(call, PAUSE_OPTIONS, &options) || !read_pause(call, &options, &pause))
        return ANSWER_GIVEN;
    if (entry_has_own_pause(call->entry) && !jobs_may_resume(call->entry, call->client->owner))
        return refuse_roots_pause(call);
    changes_pause(call->parts->live->changes, call->entry, &pause);
    return call_ok(call);
}

enum answer cmd_job_resume(struct call *call)
{
    struct view view;

    engine_view(call->engine, call->entry, &view);
    if (!view.job.enabled)
        return call_fail(call, "INVALID",
                         "job \"%s\" has enabled: false, which resume cannot change; edit the job",
                         call_reference(call).text);
    if (!jobs_may_resume(call->entry, call->client->owner))
        return refuse_roots_pause(call);
    changes_resume(call->parts->live->changes, call->entry);
    return call_ok(call);
}

/* A window covers jobs that appear later too, so the caller must have all that it could match. */
static bool sees_selector(const struct call *call, const struct window_selector *selector)
{
    if (selector->owner == WINDOW_ANY_OWNER)
        return call->client->owner == OWNER_ADMIN;
    return viewer_sees_tag(&call->viewer, selector->owner, selector->tag) ||
           (!text_is_glob(selector->glob) && call_sees_job(call, selector->owner, selector->glob));
}

/* Read a window's glob, TAG and LOCK, and the `allowed` options besides. False after answering with
 * an error. */
static bool read_selector(struct call *call, unsigned allowed, struct call_options *options,
                          struct window_selector *selector)
{
    const char *glob = call->name = *call->args++;
    size_t size = *call->sizes++;
    bool names_user = *call->client->request.words[1];

    call->count--;
    if (size == 0 || size > GLOB_MAX_BYTES || strcspn(glob, "/") != size) {
        call_fail(call, "INVALID", "a pattern has 1 to %d bytes, and no slash", GLOB_MAX_BYTES);
        return false;
    }
    if (!call_read_options(call, allowed | OPTION(FROM) | OPTION(TAG) | OPTION(LOCK), options))
        return false;
    const char *tag = options->text[OPTION_TAG], *lock = options->text[OPTION_LOCK];
    if (options->selector.count > (size_t)(tag != NULL) + (lock != NULL)) {
        call_fail(call, "INVALID", "a window has at most one TAG and one LOCK");
        return false;
    }
    bool is_wide = call->owner == OWNER_ADMIN && !names_user && text_is_glob(glob) && !lock;
    *selector = (struct window_selector){is_wide ? WINDOW_ANY_OWNER : call->owner, glob, tag, lock};
    if (sees_selector(call, selector))
        return true;
    call_fail(call, "NOPERM",
              "no rule of the setting access allows you to operate all of root's jobs that this "
              "window could cover; name the jobs, or a tag that is yours");
    return false;
}

enum answer cmd_window_add(struct call *call)
{
    struct call_options options;
    struct window window = {0};

    if (!read_selector(call, PAUSE_OPTIONS, &options, &window.selector) ||
        !read_pause(call, &options, &window.pause))
        return ANSWER_GIVEN;
    if (!text_is_glob(call->name) && !catalog_find(call->engine, call->owner, call->name))
        return call_no_such_job(call);
    if (!changes_add_window(call->parts->live->changes, &window))
        return call_fail(call, "LIMIT", "a user may have at most %d windows; see: aectl status",
                         (int)share_rules[SHARE_WINDOWS].most);
    return call_ok(call);
}

/* A user learns of root's windows that are certain to concern that user, or a job that a rule
 * of `access` gives that user. */
static bool sees_window(const struct call *call, const struct window *window)
{
    struct window_selector selector = window->selector;

    if (selector.owner == WINDOW_ANY_OWNER)
        selector.owner = OWNER_ADMIN;
    return window->state != WINDOW_ENDED &&
           (sees_selector(call, &selector) ||
            window_has_selector(window,
                                &(struct window_selector){.owner = WINDOW_ANY_OWNER, .glob = "*"}));
}

enum answer cmd_window_end(struct call *call)
{
    struct window_selector selector;
    struct call_options options;
    int64_t ended = 0;
    bool is_roots = false;

    if (!read_selector(call, 0, &options, &selector))
        return ANSWER_GIVEN;
    WINDOWS_EACH (window, &call->engine->windows) {
        bool is_meant = options.text[OPTION_FROM]
                            ? window->pause.from.ms == options.number[OPTION_FROM]
                            : window->state == WINDOW_OPEN;
        if (!is_meant || !sees_window(call, window))
            continue;
        if (!pause_yields_to(&window->pause, call->client->owner)) {
            is_roots |= strcmp(window->selector.glob, selector.glob) == 0;
        } else if (window_has_selector(window, &selector)) {
            changes_end_window(call->parts->live->changes, window);
            ended++;
        }
    }
    if (is_roots && ended == 0)
        return refuse_roots_pause(call);
    resp_int(call->out, ended);
    return ANSWER_GIVEN;
}

void pause_write_windows(struct call *call)
{
    const struct zone *zone = engine_zone(call->engine, NULL);
    size_t start = call->out->buf.len, count = 0;
    struct reply_map map;

    WINDOWS_EACH (window, &call->engine->windows) {
        if (!sees_window(call, window))
            continue;
        map.count = 0;
        window_text_selector(call->owners, call->client->owner, window, &map.reference);
        reply_map_text(&map, "jobs", map.reference.text);
        reply_map_text(&map, "state", window->state == WINDOW_OPEN ? "open" : "ahead");
        reply_map_time(&map, "from", zone, window->pause.from);
        reply_map_time(&map, "until", zone, window->pause.until);
        reply_map_text(&map, "reason", window->pause.reason);
        reply_map_text(&map, "set_by", owners_name(call->owners, window->pause.set_by));
        reply_map_write(&map, 0, call->out);
        count++;
    }
    resp_array_at(call->out, start, count);
}

void pause_write_pairs(struct call *call, const struct entry *entry, const struct zone *zone)
{
    const struct window *window = entry_has_own_pause(entry) ? NULL : entry_open_window(entry);
    struct pause pause = entry_pause(entry);
    struct reply_map map;

    map.count = 0;
    if (window)
        window_text_selector(call->owners, call->client->owner, window, &map.reference);
    reply_map_text(&map, "paused_by",
                   pause.from.ms ? owners_name(call->owners, pause.set_by) : NULL);
    reply_map_time(&map, "paused_until", zone, entry_paused_until(entry));
    reply_map_text(&map, "pause_reason", pause.reason);
    reply_map_text(&map, "pause_window", window ? map.reference.text : NULL);
    reply_map_write_pairs(&map, call->out);
}
