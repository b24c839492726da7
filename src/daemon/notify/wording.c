#include "daemon/notify/wording.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/mail.h"
#include "base/text.h"
#include "daemon/common/reply_map.h"
#include "engine/faults.h"
#include "engine/pipeline/explain.h"
#include "engine/why.h"
#include "protocol/command.h"
#include "run/runfile.h"

#define EXCERPT_BYTES (4 * KIB)
#define EXCERPT_LINES 20
#define MAILED_OUTPUT_MAX (4 * MIB)

/* Append output from offset `from` until `out` has `limit` bytes, and mark what the run dropped. */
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

static void read_excerpt(struct wording *wording)
{
    struct buf *excerpt = &wording->excerpt;
    int lines = 0;

    /* Pings go to a third party, and for every run. */
    if (wording->row && wording->purpose != PURPOSE_PING)
        add_output(excerpt, wording->run_file, MAX(wording->row->output_bytes - EXCERPT_BYTES, 0),
                   2 * EXCERPT_BYTES);
    for (size_t at = excerpt->len; at > 1; at--) {
        if (excerpt->data[at - 2] == '\n' && ++lines == EXCERPT_LINES) {
            buf_consume(excerpt, at - 1);
            break;
        }
    }
}

/* A recovery is raised before the job's record counts the success, so the record still describes
 * the failures. */
static bool is_recovery(const struct wording *wording)
{
    return wording->purpose == PURPOSE_ALERT && wording->alert == ALERT_RECOVERY && wording->row;
}

static const char *event_name(const struct wording *wording)
{
    return wording->purpose == PURPOSE_TEST ? "test" : job_alert_name(wording->alert);
}

static void word_headline(struct wording *wording, const struct zone *zone)
{
    const struct row *row = wording->row;
    struct buf *out = &wording->headline;

    buf_printf(out, "%s on %s", wording->reference.text, wording->host);
    if (wording->purpose == PURPOSE_TEST) {
        buf_add_str(out, ": this is a test of its alerts");
    } else if (!row) {
        buf_add_char(out, ' ');
        faults_describe_alert(out, wording->entry, wording->job, wording->alert);
    } else if (row->result == RESULT_MISSED) {
        buf_printf(out, " missed %" PRId64 " slot%s, from %s: %s", row->count,
                   row->count == 1 ? "" : "s", zone_plain(zone, row->slot).text, row->reason);
    } else {
        buf_add_str(out, is_recovery(wording) ? " has recovered: " : ": ");
        why_result(out, row);
    }
}

static void add_blocked(struct wording *wording)
{
    struct buf names = {0};

    if (wording->purpose == PURPOSE_ALERT && wording->row && wording->row->result != RESULT_OK &&
        !is_recovery(wording))
        explain_blocked(&names, wording->engine, wording->entry, wording->row);
    if (names.len > 0)
        buf_printf(&wording->text, "This blocks: %s.\n", names.data);
    buf_destroy(&names);
}

void wording_compose(struct wording *wording)
{
    const struct record *record = entry_record(wording->entry);
    const struct zone *zone = engine_zone(wording->engine, wording->job->timezone);
    struct wall success = wall_floor(record->last_success, SECOND_MS);

    gethostname(wording->host, sizeof(wording->host) - 1);
    owners_reference(wording->owners, OWNER_ADMIN, wording->entry->owner,
                     entry_name(wording->entry), &wording->reference);
    word_headline(wording, zone);
    read_excerpt(wording);
    buf_printf(&wording->text, "%s.\n%s: %s.\n", wording->headline.data,
               is_recovery(wording) ? "Last success before this" : "Last success",
               success.ms ? zone_plain(zone, success).text : "never");
    if (record->failures > 1)
        buf_printf(&wording->text, "%" PRId64 " slots in a row %s failed.\n", record->failures,
                   is_recovery(wording) ? "had" : "have");
    add_blocked(wording);
    buf_printf(&wording->text, "For more: aectl why %s\n", wording->reference.text);
    if (wording->excerpt.len > 0) {
        buf_add_str(&wording->text, "\nLast lines of output:\n");
        text_escape(&wording->text, wording->excerpt.data, wording->excerpt.len);
    }
}

void wording_add_json(const struct wording *wording, bool is_for_admin, struct buf *out)
{
    const struct entry *entry = wording->entry;
    uint32_t viewer = is_for_admin ? OWNER_ADMIN : entry->owner;
    struct reply_map map = {0}, run;

    reply_map_text(&map, "event", event_name(wording));
    reply_map_text(&map, "job", is_for_admin ? wording->reference.text : entry_name(entry));
    reply_map_text(&map, "owner", owners_name(wording->owners, entry->owner));
    reply_map_text(&map, "host", wording->host);
    reply_map_time(&map, "last_success", engine_zone(wording->engine, wording->job->timezone),
                   entry_record(entry)->last_success);
    reply_map_text(&map, "text", wording->text.data);
    if (wording->row)
        reply_map_of_row(&run, wording->engine, wording->owners, viewer, wording->row,
                         entry_name(entry));
    json_t *object = reply_map_json(&map);
    json_object_set_new(object, "run", wording->row ? reply_map_json(&run) : json_null());
    json_object_set_new(object, "output",
                        json_of_bytes(buf_str(&wording->excerpt), wording->excerpt.len));
    char *text = json_dumps(object, JSON_COMPACT);
    buf_printf(out, "%s\n", text);
    free(text);
    json_decref(object);
}

/* The subject is that of atd or cron, which people's mail filters know. Subjects get into mail
 * logs, so only the first line of a command is shown, and none of an at job: its script holds the
 * owner's whole environment. */
static void add_output_subject(const struct wording *wording, const char *user, struct buf *out)
{
    const char *name = entry_name(wording->entry);

    if (wording->job->queue) {
        buf_printf(out, "Output from your job %8s",
                   name + (text_starts_with(name, AT_PREFIX) ? strlen(AT_PREFIX) : 0));
        return;
    }
    buf_printf(out, "Cron <%s@%s> ", user, wording->host);
    job_command_text(out, wording->job);
    buf_set_len(out, strcspn(out->data, "\n"));
}

void wording_add_mail(const struct wording *wording, const char *to, struct buf *out)
{
    const struct job *job = wording->job;
    bool is_output = wording->purpose == PURPOSE_OUTPUT;
    const char *user =
        job->user && is_output ? job->user : owners_name(wording->owners, wording->entry->owner);
    char *from = mem_printf("%s (%s)", job->notify.mail_from ? job->notify.mail_from : user,
                            is_output ? "Cron Daemon" : "aecron");
    struct buf subject = {0}, body = {0};

    if (is_output) {
        add_output_subject(wording, user, &subject);
        add_output(&body, wording->run_file, 0, MAILED_OUTPUT_MAX);
        if (body.len >= MAILED_OUTPUT_MAX)
            buf_printf(&body, "\n[for the rest: aectl logs %s --run %" PRId64 "]\n",
                       wording->reference.text, wording->row->id);
    } else {
        buf_printf(&subject, "[aecron] %s: %s", event_name(wording), wording->headline.data);
    }
    if (body.len == 0)
        buf_add_str(&body, wording->text.data);
    mail_add_header(out, "From", from);
    mail_add_header(out, "To", to);
    mail_add_subject(out, subject.data);
    mail_add_header(out, "Auto-Submitted", "auto-generated");
    mail_add_header(out, "X-Aecron-Job", wording->reference.text);
    mail_add_header(out, "Content-Type",
                    is_output && job->notify.content_type ? job->notify.content_type
                                                          : "text/plain; charset=UTF-8");
    mail_add_body(out, body.data, body.len);
    buf_destroy(&subject);
    buf_destroy(&body);
    free(from);
}

void wording_destroy(struct wording *wording)
{
    buf_destroy(&wording->headline);
    buf_destroy(&wording->text);
    buf_destroy(&wording->excerpt);
}
