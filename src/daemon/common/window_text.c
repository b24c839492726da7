#include "daemon/common/window_text.h"

#include <stdio.h>

#include "base/text.h"

void window_text_selector(struct owners *owners, uint32_t viewer, const struct window *window,
                          struct reference *selector)
{
    uint32_t owner = window->selector.owner;
    const char *glob = window->selector.glob;
    /* The admin's bare glob matches everybody's jobs, unless a lock goes with it. */
    bool is_bare = owner == WINDOW_ANY_OWNER ||
                   (owner == viewer &&
                    (viewer != OWNER_ADMIN || !text_is_glob(glob) || window->selector.lock));
    bool omits_glob = is_bare && window_has_labels(window) && strcmp(glob, "*") == 0;
    struct buf text = {0};

    if (!is_bare)
        buf_printf(&text, "%s/", owners_name(owners, owner));
    buf_add_str(&text, omits_glob ? "" : glob);
    window_add_labels(&text, window);
    snprintf(selector->text, sizeof(selector->text), "%s", text.data + omits_glob);
    buf_destroy(&text);
}

void window_text_announce(const struct events *events, struct owners *owners,
                          const struct zone *zone, const struct window *window)
{
    static const char *const verbs[] = {
        [WINDOW_AHEAD] = "is planned", [WINDOW_OPEN] = "has opened", [WINDOW_ENDED] = "has ended"};
    const struct pause *pause = &window->pause;
    struct reference selector;
    struct buf text = {0};

    if (pause->set_by != OWNER_ADMIN && window->selector.owner != OWNER_ADMIN)
        return;
    window_text_selector(owners, OWNER_ADMIN, window, &selector);
    buf_printf(&text, "%s's window on %s %s", owners_name(owners, pause->set_by), selector.text,
               verbs[window->state]);
    if (window->state == WINDOW_AHEAD)
        buf_printf(&text, ", from %s", zone_plain(zone, pause->from).text);
    if (window->state != WINDOW_ENDED && pause->until.ms)
        buf_printf(&text, ", until %s", zone_plain(zone, pause->until).text);
    if (pause->reason)
        buf_printf(&text, " (%s)", pause->reason);
    events_announce(events, "window", "%s", text.data);
    buf_destroy(&text);
}
