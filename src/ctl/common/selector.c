#include "ctl/common/selector.h"

#include <jansson.h>

#include "base/text.h"
#include "ctl/client/pager.h"
#include "schedule/timespec.h"

const struct flag selector_flags[] = {
    {.name = "tag", .value = "TAG", .help = "Only jobs with this tag; may repeat"},
    {.name = "lock", .value = "NAME", .help = "Only jobs that take this lock; may repeat"},
    {.name = "all", .letter = 'a', .help = "Every job"},
    {.name = ""},
};

bool selector_has_labels(const struct ctl *ctl)
{
    return ctl_flag(ctl, "tag") || ctl_flag(ctl, "lock");
}

bool selector_is_empty(const struct ctl *ctl)
{
    return ctl->args.count == 0 && !selector_has_labels(ctl);
}

static bool is_name(const struct ctl *ctl, const char *word)
{
    return !text_is_glob(word) && !selector_has_labels(ctl);
}

bool selector_is_names(const struct ctl *ctl)
{
    for (size_t i = 0; i < ctl->args.count; i++) {
        if (!is_name(ctl, ctl->args.words[i]))
            return false;
    }
    return ctl->args.count > 0;
}

bool selector_is_one_name(const struct ctl *ctl)
{
    return ctl->args.count == 1 && selector_is_names(ctl);
}

bool selector_require(struct ctl *ctl)
{
    if (!ctl_flag(ctl, "all"))
        return !selector_is_empty(ctl) ||
               ctl_misuse(ctl, "name a job, or give --all, --tag or --lock");
    return ctl->args.count == 0 || ctl_misuse(ctl, "give names or --all, not both");
}

void selector_add_labels(const struct ctl *ctl, struct ctl_request *query)
{
    for (size_t i = 0; i < ctl->args.given_count; i++) {
        const struct given_flag *given = &ctl->args.given[i];
        if (strcmp(given->flag->name, "tag") == 0)
            query_add_option(query, "TAG", given->value);
        else if (strcmp(given->flag->name, "lock") == 0)
            query_add_option(query, "LOCK", given->value);
    }
}

void selector_add(const struct ctl *ctl, struct ctl_request *query)
{
    for (size_t i = 0; i < ctl->args.count; i++)
        query_add_option(query, "MATCH", ctl->args.words[i]);
    selector_add_labels(ctl, query);
}

/* After a failure the answer is no, and the request that follows meets that failure too. */
static bool lacks_match(struct ctl *ctl, enum command_id listing, const char *name)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(listing), .limit = 1};
    bool is_found = false;

    query_add_option(&pager.query, "MATCH", name);
    while (pager_next(&pager))
        is_found = true;
    return pager_finish(&pager) && !is_found;
}

/* A look-up by name is quick, and suggests a spelling. But in a listing, a bare name also matches
 * the jobs of other owners. */
static bool check_name(struct ctl *ctl, enum name_scope scope, const char *name)
{
    if (client_call(&ctl->client, scope == NAMES_PRESENT ? COMMAND_JOB_SHOW : COMMAND_JOB_PROGRESS,
                    name))
        return true;
    if (ctl->client.failure != CLIENT_REFUSED)
        return false;
    struct error refusal = ctl->err;
    if (!lacks_match(ctl, COMMAND_JOB_LIST, name) ||
        (scope == NAMES_PAST_TOO && !lacks_match(ctl, COMMAND_HISTORY, name)))
        return ctl->client.failure <= CLIENT_REFUSED;
    ctl->err = refusal;
    return ctl_carry_on(ctl);
}

bool selector_check_names(struct ctl *ctl, enum name_scope scope)
{
    for (size_t i = 0; i < ctl->args.count; i++) {
        if (!text_is_glob(ctl->args.words[i]) && !check_name(ctl, scope, ctl->args.words[i]))
            return false;
    }
    return true;
}

static bool find_matches(struct ctl *ctl, enum command_id listing, struct sorted *matches)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(listing)};

    query_add(&pager.query, "OWN");
    for (size_t i = 0; i < ctl->args.count; i++) {
        if (!is_name(ctl, ctl->args.words[i]))
            query_add_option(&pager.query, "MATCH", ctl->args.words[i]);
    }
    selector_add_labels(ctl, &pager.query);
    for (const struct reply *job; (job = pager_next(&pager));)
        sorted_add(matches, reply_member(job, "job")->text, "", 0);
    sorted_sort(matches);
    return pager_finish(&pager);
}

static void add_once(struct sorted *jobs, json_t *seen, const char *job)
{
    if (json_object_get(seen, job))
        return;
    json_object_set_new_nocheck(seen, job, json_true());
    sorted_add(jobs, job, "", 0);
}

static bool find_in(struct ctl *ctl, enum command_id listing, struct sorted *jobs)
{
    struct sorted matches = {0};
    json_t *seen = json_object();
    bool ok =
        selector_require(ctl) && (selector_is_names(ctl) || find_matches(ctl, listing, &matches));

    for (size_t i = 0; i < ctl->args.count; i++) {
        if (is_name(ctl, ctl->args.words[i]))
            add_once(jobs, seen, ctl->args.words[i]);
    }
    for (size_t i = 0; i < matches.count; i++)
        add_once(jobs, seen, matches.keys[i]);
    json_decref(seen);
    sorted_destroy(&matches);
    return ok;
}

bool selector_find(struct ctl *ctl, struct sorted *jobs)
{
    return find_in(ctl, COMMAND_JOB_LIST, jobs);
}

bool selector_resolve_deleted(struct ctl *ctl, struct sorted *jobs)
{
    return find_in(ctl, COMMAND_JOB_DELETED, jobs) &&
           (jobs->count > 0 || error_set(&ctl->err, "no deleted job matches"));
}

bool selector_resolve(struct ctl *ctl, struct sorted *jobs)
{
    return selector_find(ctl, jobs) && (jobs->count > 0 || error_set(&ctl->err, "no job matches"));
}

static bool act_on_several(struct ctl *ctl, const struct sorted *jobs, const char *between,
                           bool (*act)(struct ctl *ctl, const char *job))
{
    struct buf *out = &ctl->console.out;
    bool ok = true, has_printed = false;

    buf_add_str(out, ctl->json ? "[" : "");
    for (size_t i = 0; ok && i < jobs->count && console_flush(&ctl->console); i++) {
        buf_add_str(out, !has_printed ? "" : ctl->json ? "," : between);
        size_t start = ctl->console.flushed, mark = start + out->len;
        bool is_done = act(ctl, jobs->keys[i]);
        bool is_silent = !is_done && ctl->console.flushed + out->len == mark;
        /* A job that printed nothing needs no separator, but a warning may have flushed it. */
        if (is_silent && ctl->console.flushed == start)
            buf_clear(out);
        else if (is_silent && ctl->json)
            buf_add_str(out, "null");
        has_printed |= !is_silent;
        ok = is_done || ctl_carry_on(ctl);
    }
    buf_add_str(out, ctl->json ? "]\n" : "");
    return ok;
}

bool selector_each_of(struct ctl *ctl, const struct sorted *items, const char *between,
                      bool (*act)(struct ctl *ctl, const char *item))
{
    if (selector_is_one_name(ctl))
        return items->count > 0 && act(ctl, items->keys[0]);
    return act_on_several(ctl, items, between, act);
}

bool selector_each(struct ctl *ctl, const char *between,
                   bool (*act)(struct ctl *ctl, const char *job))
{
    struct sorted jobs = {0};
    bool ok = selector_resolve(ctl, &jobs) && selector_each_of(ctl, &jobs, between, act);

    sorted_destroy(&jobs);
    return ok;
}

bool selector_start_history(struct ctl *ctl, struct ctl_request *query)
{
    const struct zone *zone = ctl_zone(ctl);
    struct wall since = {0}, until = {0};

    if (!ctl_time_flag(ctl, "since", zone, &since) || !ctl_time_flag(ctl, "until", zone, &until) ||
        !ctl_check_history(ctl))
        return false;
    if (ctl_flag(ctl, "until") && ctl_flag(ctl, "since") && since.ms > until.ms)
        return ctl_misuse(ctl, "--since is %s, which is after --until, %s",
                          zone_rfc3339(zone, since).text, zone_rfc3339(zone, until).text);
    if (!selector_is_one_name(ctl) && !selector_check_names(ctl, NAMES_PAST_TOO))
        return false;
    *query = query_start(selector_is_one_name(ctl) ? COMMAND_JOB_HISTORY : COMMAND_HISTORY);
    if (selector_is_one_name(ctl))
        query_add(query, ctl->args.words[0]);
    else
        selector_add(ctl, query);
    if (ctl_flag(ctl, "failed"))
        query_add(query, "FAILED");
    if (ctl_flag(ctl, "since"))
        query_add_option(query, "SINCE", zone_rfc3339(zone, since).text);
    if (ctl_flag(ctl, "until"))
        query_add_option(query, "UNTIL", zone_rfc3339(zone, until).text);
    return true;
}
