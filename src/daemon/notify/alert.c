#include "daemon/notify/alert.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "daemon/notify/target.h"
#include "daemon/notify/wording.h"
#include "engine/alerts.h"

struct alerter {
    struct alerter_parts parts;
};

/* One alert, ping or test on its way to the job's notifiers. */
struct alert_posting {
    const struct alerter_parts *parts;
    struct wording wording;     /* composed when the first notifier needs it */
    struct notifier_test *test; /* with PURPOSE_TEST, it takes the place of the delivery queue */
    size_t count;
};

/* A test goes to /log, which healthchecks.io notes without counting it as a run. A run that
 * ended at a false guard has pinged /start, so it needs an end, and it is no failure. */
static const char *ping_path(const struct row *row)
{
    if (!row)
        return "/log";
    if (row->result == RESULT_RUNNING)
        return "/start";
    return row->result == RESULT_OK || row->result == RESULT_SKIPPED ? NULL : "/fail";
}

/* healthchecks.io pairs a start with an end by a UUID. All attempts of a slot get the same one. */
static char *ping_rid(const struct wording *wording)
{
    const struct row *row = wording->row;
    uint64_t job = hash_number(hash_text(0, wording->host), row->job_id);
    uint64_t high = hash_number(hash_number(job, row->trigger), (uint64_t)row->slot.ms);
    uint64_t low = hash_number(high, job);

    return mem_printf("rid=%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64,
                      high >> 32, high >> 16 & 0xffff, high & 0xfff, low >> 52,
                      low & 0xffffffffffff);
}

/* Is this the mail that cron and atd send to a job's user, or by MAILTO=root in stock crontabs? */
static bool is_default_mail(const struct alert_posting *posting, const struct notify_target *target)
{
    const struct wording *wording = &posting->wording;
    const struct source *source = sources_get(posting->parts->sources, wording->entry->source);
    const char *user = wording->job->user ? wording->job->user
                                          : owners_name(wording->owners, wording->entry->owner);

    return target->kind == NOTIFIER_MAIL && !target->name && wording->purpose == PURPOSE_OUTPUT &&
           (source ? source->format != FORMAT_YAML : wording->job->queue != NULL) &&
           (strcmp(target->address, user) == 0 || strcmp(target->address, "root") == 0);
}

/* Write the message, and complete its target. */
static void write_message(const struct wording *wording, struct notify_target *target,
                          struct buf *message)
{
    if (target->kind == NOTIFIER_MAIL) {
        /* Output is mailed by the user who ran the job. After an error that user may not exist. */
        if (wording->entry->owner == OWNER_ADMIN && wording->purpose == PURPOSE_OUTPUT &&
            wording->row->result != RESULT_ERROR)
            target->user = wording->job->user;
        target->mail_from = wording->job->notify.mail_from;
        wording_add_mail(wording, target->address, message);
    } else if (target->kind == NOTIFIER_PING) {
        target->ping_path = ping_path(wording->row);
        if (!wording->row || wording->row->result != RESULT_RUNNING)
            text_repair(message, wording->text.data, wording->text.len);
    } else {
        wording_add_json(wording, target->name != NULL, message);
    }
}

/* Mailed output has a channel of its own, so that a message too large to send holds up no alert. */
static uint64_t channel_of(const struct wording *wording, const struct notify_target *target,
                           const char *label)
{
    const struct entry *entry = wording->entry;
    uint64_t hash = hash_text(registry_hash(entry->owner, entry_name(entry)), label);

    if (target->kind != NOTIFIER_MAIL)
        return hash;
    return hash_number(hash_text(hash, target->address), wording->purpose == PURPOSE_OUTPUT);
}

/* Pings go to ping URLs, alerts to the other notifiers, and tests to all. */
static bool is_wanted(enum wording_purpose purpose, enum notifier_kind kind)
{
    return purpose == PURPOSE_TEST || (purpose == PURPOSE_PING) == (kind == NOTIFIER_PING);
}

static void post(struct alert_posting *posting, struct notify_target target)
{
    struct wording *wording = &posting->wording;
    const char *kind = notifier_kind_name(target.kind);
    struct draft draft = {0};
    struct buf message = {0};

    if (!is_wanted(wording->purpose, target.kind))
        return;
    if (posting->count++ == 0)
        wording_compose(wording);
    write_message(wording, &target, &message);
    char *rid = wording->purpose == PURPOSE_PING ? ping_rid(wording) : NULL;
    target.ping_rid = rid;
    target.is_default_mail = is_default_mail(posting, &target);
    target_pack(&target, &draft);
    free(rid);
    char *label =
        target.name ? mem_printf("%s (%s)", target.name, kind) : mem_printf("notify.%s", kind);
    struct notification notification = {.owner = wording->entry->owner,
                                        .job = entry_name(wording->entry),
                                        .label = label,
                                        .channel = channel_of(wording, &target, label),
                                        .def = draft_def(&draft),
                                        .input = buf_str(&message),
                                        .input_size = message.len};
    if (wording->purpose == PURPOSE_TEST)
        notifier_test_add(posting->test, &notification);
    else
        delivery_post(posting->parts->delivery, &notification);
    draft_destroy(&draft);
    buf_destroy(&message);
    free(label);
}

static void post_to_own_notifiers(struct alert_posting *posting)
{
    const struct job *job = posting->wording.job;
    struct buf mail = {0};

    VALUES_EACH (to, job->notify.mail)
        buf_printf(&mail, "%s%s", mail.len ? ", " : "", to);
    const char *const addresses[NOTIFIER_KINDS] = {[NOTIFIER_MAIL] = mail.data,
                                                   [NOTIFIER_COMMAND] = job->notify.command,
                                                   [NOTIFIER_WEBHOOK] = job->notify.webhook,
                                                   [NOTIFIER_PING] = job->notify.ping};
    for (enum notifier_kind kind = 0; kind < NOTIFIER_KINDS; kind++) {
        if (addresses[kind])
            post(posting, (struct notify_target){.kind = kind, .address = addresses[kind]});
    }
    buf_destroy(&mail);
}

static void post_to_named_notifier(struct alert_posting *posting, const char *name, bool may_ping)
{
    bool shared_only = posting->wording.entry->owner != OWNER_ADMIN;
    const struct notifier *notifier = NULL;

    while ((notifier =
                settings_find_notifier(posting->parts->settings, name, shared_only, notifier))) {
        if (may_ping || notifier->kind != NOTIFIER_PING)
            post(posting, (struct notify_target){.kind = notifier->kind,
                                                 .name = name,
                                                 .address = notifier->target,
                                                 .options = notifier->options});
    }
}

/* An alert of `crontab_alerts` goes to that setting's notifiers, and adds no mail to cron's. */
static void post_to_notifiers(struct alert_posting *posting)
{
    const struct wording *wording = &posting->wording;
    const struct texts *names = &posting->parts->settings->crontab_alerts;
    bool is_test = wording->purpose == PURPOSE_TEST;
    bool is_for_setting = (is_test || wording->purpose == PURPOSE_ALERT) &&
                          alerts_is_for_crontabs(wording->engine, wording->entry,
                                                 is_test ? ALERT_FAILURE : wording->alert);

    if (is_test || !is_for_setting || job_notifies_on(wording->job, wording->alert)) {
        post_to_own_notifiers(posting);
        VALUES_EACH (name, wording->job->notify.to)
            post_to_named_notifier(posting, name, true);
    }
    for (size_t i = 0; is_for_setting && i < names->count; i++)
        post_to_named_notifier(posting, names->items[i], false);
}

/* Gives the number of notifications. */
static size_t post_to_all(const struct alerter *alerter, enum wording_purpose purpose,
                          const struct event *event, struct notifier_test *test)
{
    const struct row *row = event->row;
    bool shows_output =
        event->job->notify.output && row && row->started.ms && !result_is_open(row->result);
    struct alert_posting posting = {.parts = &alerter->parts,
                                    .test = test,
                                    .wording = {.engine = alerter->parts.engine,
                                                .owners = alerter->parts.owners,
                                                .purpose = purpose,
                                                .alert = event->alert,
                                                .entry = event->entry,
                                                .job = event->job,
                                                .row = row,
                                                .run_file = shows_output ? event->run_file : -1}};

    post_to_notifiers(&posting);
    if (posting.count > 0 && purpose == PURPOSE_ALERT)
        events_raise(alerter->parts.events, &(struct event){.kind = EVENT_ALERT_QUEUED,
                                                            .entry = event->entry,
                                                            .text = posting.wording.headline.data});
    wording_destroy(&posting.wording);
    return posting.count;
}

static void on_alert_due(void *context, const struct event *event)
{
    bool is_output = event->alert == ALERT_OUTPUT || event->alert == ALERT_FAILED_OUTPUT;
    bool mails_output = is_output && event->row && event->job->notify.output;

    post_to_all(context, mails_output ? PURPOSE_OUTPUT : PURPOSE_ALERT, event, NULL);
}

/* Ping URLs hear of the start of a slot's first attempt, and of the end of its last. */
static void on_run(void *context, const struct event *event)
{
    const struct job *job = event->job;
    const struct row *row = event->row;
    /* In a cluster every host reports a start, and all but one then lose the claim. */
    bool first_start = row->result == RESULT_RUNNING && row->attempt == 1 && !job->cluster;
    bool last_end = row->started.ms && row->result != RESULT_RUNNING && !row->retry_id;

    if ((job->notify.ping || job->notify.to.count) && (first_start || last_end))
        post_to_all(context, PURPOSE_PING, event, NULL);
}

struct alerter *alerter_new(const struct alerter_parts *parts)
{
    struct alerter *alerter = mem_zalloc(sizeof(*alerter));

    alerter->parts = *parts;
    events_subscribe(parts->events, EVENT_BIT(EVENT_ALERT_DUE), on_alert_due, alerter);
    events_subscribe(parts->events, EVENT_BIT(EVENT_RUN), on_run, alerter);
    return alerter;
}

void alerter_free(struct alerter *alerter)
{
    free(alerter);
}

struct notifier_test *alert_test(struct alerter *alerter, const struct entry *entry)
{
    const struct alerter_parts *parts = &alerter->parts;
    struct notifier_test *test = notifier_test_new(parts->delivery, parts->events);
    const char *merged = engine_def(parts->engine, entry);
    char *def = mem_copy(merged, def_size(merged));
    struct job job;

    job_unpack(&job, def);
    if (!post_to_all(alerter, PURPOSE_TEST, &(struct event){.entry = entry, .job = &job}, test)) {
        notifier_test_free(test);
        test = NULL;
    }
    free(def);
    return test;
}

const char *alert_unknown_notifier(const struct settings *settings, uint32_t owner, const char *def)
{
    for (const char *name = def_get(def, FIELD_NOTIFY_TO); name && *name;
         name = values_next(name)) {
        if (!settings_find_notifier(settings, name, owner != OWNER_ADMIN, NULL))
            return name;
    }
    return NULL;
}
