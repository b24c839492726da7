#include "daemon/notify/alert.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mail.h"
#include "base/text.h"
#include "daemon/common/events.h"
#include "daemon/common/reply_map.h"
#include "daemon/notify/delivery.h"
#include "daemon/notify/target.h"
#include "engine/why.h"
#include "protocol/command.h"
#include "run/runfile.h"

#define EXCERPT_BYTES (4 * KIB)
#define EXCERPT_LINES 20
#define MAILED_OUTPUT_MAX (4 * MIB)

struct alert {
    struct daemon *daemon;
    const struct entry *entry;
    const struct job *job;
    const char *event;
    const struct row *row;
    int run_file;
    const void *tester;
    bool is_output; /* it is cron's kind of mail */
    bool is_ping;

    /* Worded when the first notifier needs them. */
    char host[HOST_NAME_MAX + 1];
    struct reference reference;
    struct buf headline, text, excerpt;
    size_t letters;
};

static void add_output(struct buf *out, int run_file, int64_t from, size_t limit)
{
    struct buf piece = {0};

    for (int64_t offset = from, expected = from; run_file >= 0 && out->len < limit;
         offset = expected) {
        buf_clear(&piece);
        runfile_read_output(run_file, &offset, limit - out->len, &piece);
        if (piece.len == 0)
            break;
        if (offset > expected && out->len > 0)
            buf_printf(out, "\n[%" PRId64 " bytes left out]\n", offset - expected);
        buf_add(out, piece.data, piece.len);
        expected = offset + (int64_t)piece.len;
    }
    buf_destroy(&piece);
}

static void read_excerpt(struct alert *alert)
{
    struct buf *excerpt = &alert->excerpt;
    int lines = 0;

    if (alert->row)
        add_output(excerpt, alert->run_file, MAX(alert->row->output_bytes - EXCERPT_BYTES, 0),
                   2 * EXCERPT_BYTES);
    for (size_t at = excerpt->len; at > 1; at--) {
        if (excerpt->data[at - 2] == '\n' && ++lines == EXCERPT_LINES) {
            buf_consume(excerpt, at - 1);
            break;
        }
    }
}

/* It is raised before the job's record takes in the success. */
static bool is_recovery(const struct alert *alert)
{
    return strcmp(alert->event, job_alert_name(ALERT_RECOVERY)) == 0;
}

static void word_headline(struct alert *alert, const struct zone *zone)
{
    const struct row *row = alert->row;
    struct buf *out = &alert->headline;

    buf_printf(out, "%s on %s", alert->reference.text, alert->host);
    if (alert->tester) {
        buf_add_str(out, ": this is a test of its alerts");
    } else if (!row) {
        buf_printf(out, " is stale: it has had no success for %s",
                   duration_text(alert->job->expect_success_within_ms).text);
    } else if (row->result == RESULT_MISSED) {
        buf_printf(out, " missed %" PRId64 " slot%s, from %s: %s", row->count,
                   row->count == 1 ? "" : "s", zone_plain(zone, row->slot).text, row->reason);
    } else {
        buf_add_str(out, is_recovery(alert) ? " has recovered: " : ": ");
        why_result(out, row);
    }
}

static void word(struct alert *alert)
{
    struct daemon *daemon = alert->daemon;
    const struct record *record = entry_record(alert->entry);
    const struct zone *zone = engine_zone(&daemon->engine, alert->job->timezone);
    struct wall success = wall_floor(record->last_success, SECOND_MS);

    gethostname(alert->host, sizeof(alert->host) - 1);
    owners_reference(daemon, alert->entry->owner, alert->entry->owner, entry_name(alert->entry),
                     &alert->reference);
    word_headline(alert, zone);
    read_excerpt(alert);
    buf_printf(&alert->text, "%s.\n%s: %s.\n", alert->headline.data,
               is_recovery(alert) ? "Last success before this" : "Last success",
               success.ms ? zone_plain(zone, success).text : "never");
    if (record->failures > 1)
        buf_printf(&alert->text, "%" PRId64 " slots in a row %s failed.\n", record->failures,
                   is_recovery(alert) ? "had" : "have");
    buf_printf(&alert->text, "For more: aectl why %s\n", alert->reference.text);
    if (alert->excerpt.len > 0) {
        buf_add_str(&alert->text, "\nLast lines of output:\n");
        text_escape(&alert->text, alert->excerpt.data, alert->excerpt.len);
    }
}

static void add_json(const struct alert *alert, struct buf *out)
{
    struct daemon *daemon = alert->daemon;
    const struct entry *entry = alert->entry;
    struct reply_map facts = {0}, run;

    reply_map_text(&facts, "event", alert->event);
    reply_map_text(&facts, "job", alert->reference.text);
    reply_map_text(&facts, "host", alert->host);
    reply_map_time(&facts, "last_success", engine_zone(&daemon->engine, alert->job->timezone),
                   entry_record(entry)->last_success);
    reply_map_text(&facts, "text", alert->text.data);
    if (alert->row)
        reply_map_of_row(&run, daemon, entry->owner, alert->row, entry_name(entry));
    json_t *object = reply_map_json(&facts);
    json_object_set_new(object, "run", alert->row ? reply_map_json(&run) : json_null());
    json_object_set_new(object, "output",
                        json_of_bytes(buf_str(&alert->excerpt), alert->excerpt.len));
    char *text = json_dumps(object, JSON_COMPACT);
    buf_printf(out, "%s\n", text);
    free(text);
    json_decref(object);
}

/* As atd and cron word it, which people's mail filters know. Subjects get into mail logs, so a
 * script stays out but for its first line; one from atd holds its owner's whole environment. */
static void add_output_subject(const struct alert *alert, const char *user, struct buf *out)
{
    const char *name = entry_name(alert->entry);

    if (alert->job->queue) {
        buf_printf(out, "Output from your job %8s",
                   name + (text_starts_with(name, AT_PREFIX) ? strlen(AT_PREFIX) : 0));
        return;
    }
    buf_printf(out, "Cron <%s@%s> ", user, alert->host);
    job_command_text(out, alert->job);
    buf_set_len(out, strcspn(out->data, "\n"));
}

static void add_message(const struct alert *alert, const char *to, struct buf *out)
{
    const struct job *job = alert->job;
    const char *user =
        job->user && alert->is_output ? job->user : owners_name(alert->daemon, alert->entry->owner);
    char *from = mem_printf("%s (%s)", job->notify.mail_from ? job->notify.mail_from : user,
                            alert->is_output ? "Cron Daemon" : "aecron");
    struct buf subject = {0}, body = {0};

    if (alert->is_output) {
        add_output_subject(alert, user, &subject);
        add_output(&body, alert->run_file, 0, MAILED_OUTPUT_MAX);
        if (body.len >= MAILED_OUTPUT_MAX)
            buf_printf(&body, "\n[for the rest: aectl logs %s --run %" PRId64 "]\n",
                       alert->reference.text, alert->row->id);
    } else {
        buf_printf(&subject, "[aecron] %s: %s", alert->event, alert->headline.data);
    }
    if (body.len == 0)
        buf_add_str(&body, alert->text.data);
    mail_add_header(out, "From", from);
    mail_add_header(out, "To", to);
    mail_add_header(out, "Subject", subject.data);
    mail_add_header(out, "Auto-Submitted", "auto-generated");
    mail_add_header(out, "X-Aecron-Job", alert->reference.text);
    mail_add_header(out, "Content-Type",
                    alert->is_output && job->notify.content_type ? job->notify.content_type
                                                                 : "text/plain; charset=UTF-8");
    mail_add_body(out, body.data, body.len);
    buf_destroy(&subject);
    buf_destroy(&body);
    free(from);
}

/* A test must not pass for a run: healthchecks.io only notes what is sent to /log. */
static const char *ping_signal(const struct row *row)
{
    if (!row)
        return "/log";
    return row->result == RESULT_OK ? NULL : row->result == RESULT_RUNNING ? "/start" : "/fail";
}

static void write_letter(const struct alert *alert, struct envelope *envelope, struct buf *message)
{
    if (envelope->kind == NOTIFIER_MAIL) {
        /* A job's output is mailed by the user who made it, if there is such a user. */
        if (alert->entry->owner == OWNER_ADMIN && alert->is_output &&
            alert->row->result != RESULT_ERROR)
            envelope->user = alert->job->user;
        envelope->sender = alert->job->notify.mail_from;
        add_message(alert, envelope->target, message);
    } else if (envelope->kind == NOTIFIER_PING) {
        envelope->signal = ping_signal(alert->row);
        if (!alert->row || alert->row->result != RESULT_RUNNING)
            text_repair(message, alert->text.data, alert->text.len);
    } else {
        add_json(alert, message);
    }
}

/* Mailed output has a channel apart, so that a message too large to send holds up no alert. */
static uint64_t channel_of(const struct alert *alert, const struct envelope *envelope,
                           const char *label)
{
    uint64_t hash = hash_text(registry_hash(alert->entry->owner, entry_name(alert->entry)), label);

    if (envelope->kind != NOTIFIER_MAIL)
        return hash;
    return hash_number(hash_text(hash, envelope->target), alert->is_output);
}

static void post(struct alert *alert, enum notifier_kind kind, const char *name, const char *target)
{
    struct envelope envelope = {.kind = kind, .name = name, .target = target};
    struct draft draft = {0};
    struct buf message = {0};

    if (!alert->tester && alert->is_ping != (kind == NOTIFIER_PING))
        return;
    if (alert->letters++ == 0)
        word(alert);
    write_letter(alert, &envelope, &message);
    envelope_pack(&envelope, &draft);
    char *label = name ? mem_printf("%s (%s)", name, notifier_kind_name(kind))
                       : mem_printf("notify.%s", notifier_kind_name(kind));
    delivery_post(alert->daemon,
                  &(struct notification){.owner = alert->entry->owner,
                                         .job = entry_name(alert->entry),
                                         .label = label,
                                         .channel = channel_of(alert, &envelope, label),
                                         .def = draft_def(&draft),
                                         .input = buf_str(&message),
                                         .input_size = message.len},
                  alert->tester);
    draft_destroy(&draft);
    buf_destroy(&message);
    free(label);
}

static void post_to_all(struct alert *alert)
{
    const struct job *job = alert->job;
    struct buf mail = {0};

    VALUES_EACH (to, job->notify.mail)
        buf_printf(&mail, "%s%s", mail.len ? ", " : "", to);
    const char *const own[] = {[NOTIFIER_MAIL] = mail.data,
                               [NOTIFIER_COMMAND] = job->notify.command,
                               [NOTIFIER_WEBHOOK] = job->notify.webhook,
                               [NOTIFIER_PING] = job->notify.ping};
    for (size_t kind = 0; kind < ARRAY_SIZE(own); kind++) {
        if (own[kind])
            post(alert, (enum notifier_kind)kind, NULL, own[kind]);
    }
    VALUES_EACH (name, job->notify.to) {
        const struct notifier *notifier = NULL;
        while ((notifier = settings_find_notifier(&alert->daemon->settings, name,
                                                  alert->entry->owner != OWNER_ADMIN, notifier)))
            post(alert, notifier->kind, name, notifier->target);
    }
    if (alert->letters > 0 && !alert->is_ping && !alert->is_output)
        feed_alert(alert->daemon, alert->entry, alert->headline.data);
    buf_destroy(&mail);
    buf_destroy(&alert->headline);
    buf_destroy(&alert->text);
    buf_destroy(&alert->excerpt);
}

void alert_raise(struct daemon *daemon, const struct entry *entry, const struct job *job,
                 enum alert_kind event, const struct row *row, int run_file)
{
    post_to_all(&(struct alert){.daemon = daemon,
                                .entry = entry,
                                .job = job,
                                .event = job_alert_name(event),
                                .row = row,
                                .run_file = run_file,
                                .is_output = row && event >= ALERT_OUTPUT});
}

void alert_ping(struct daemon *daemon, const struct entry *entry, const struct job *job,
                const struct row *row, int run_file)
{
    /* In a cluster every host gets as far as that, and all but one then stand back. */
    bool first_start = row->result == RESULT_RUNNING && row->attempt == 1 && !job->cluster;
    bool last_end = row->started.ms && row->result != RESULT_RUNNING && !row->retry_id;

    if ((job->notify.ping || job->notify.to.count) && (first_start || last_end))
        post_to_all(&(struct alert){.daemon = daemon,
                                    .entry = entry,
                                    .job = job,
                                    .event = "ping",
                                    .row = row,
                                    .run_file = last_end ? run_file : -1,
                                    .is_ping = true});
}

size_t alert_test(struct daemon *daemon, const struct entry *entry, const void *tester)
{
    const char *merged = engine_def(&daemon->engine, entry);
    char *def = mem_copy(merged, def_size(merged));
    struct job job;
    struct alert alert = {.daemon = daemon,
                          .entry = entry,
                          .job = &job,
                          .event = "test",
                          .run_file = -1,
                          .tester = tester};

    job_unpack(&job, def);
    post_to_all(&alert);
    free(def);
    return alert.letters;
}

const char *alert_unknown_notifier(const struct daemon *daemon, uint32_t owner, const char *def)
{
    for (const char *name = def_get(def, FIELD_NOTIFY_TO); name && *name;
         name = values_next(name)) {
        if (!settings_find_notifier(&daemon->settings, name, owner != OWNER_ADMIN, NULL))
            return name;
    }
    return NULL;
}
