/* aectl status, ping, health, metrics, reload and diff. */
#include <strings.h>

#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/commands/timers.h"
#include "ctl/common/selector.h"
#include "ctl/view/table.h"
#include "ctl/view/tojson.h"

#define PROBE_TIMEOUT_MS 5000

enum nagios_status {
    NAGIOS_OK,
    NAGIOS_WARNING,
    NAGIOS_CRITICAL,
    NAGIOS_UNKNOWN,
};

static long long number_at(const struct reply *map, const char *key)
{
    return reply_member(map, key)->number;
}

static bool is_error(const struct reply *problem)
{
    return strcmp(reply_member(problem, "level")->text, "error") == 0;
}

/* Prefix a problem with its level, unless it is about a file: that message has the level
 * already. */
static char *problem_line(const struct reply *problem)
{
    const char *level = reply_member(problem, "level")->text,
               *message = reply_member(problem, "message")->text;
    char *label = mem_printf(": %s: ", level);
    char *line =
        strstr(message, label) ? mem_strdup(message) : mem_printf("%s: %s", level, message);

    free(label);
    return line;
}

static void print_problems(struct ctl *ctl, const struct reply *reply,
                           void (*print)(struct console *, const char *, ...))
{
    REPLY_EACH (problem, reply_member(reply, "problems")) {
        char *line = problem_line(problem);
        print(&ctl->console, "%s", line);
        free(line);
    }
}

static void print_counts(struct ctl *ctl, const struct reply *status)
{
    static const char *const kinds[] = {"running", "waiting", "paused",
                                        "failing", "stale",   "stuck"};
    struct buf *out = &ctl->console.out;

    buf_printf(out, "Jobs      %lld", number_at(status, "jobs"));
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        buf_printf(out, "%s%lld %s", i ? ", " : " (", number_at(status, kinds[i]), kinds[i]);
    buf_add_str(out, ")\n");
    if (number_at(status, "undelivered") > 0)
        console_line(&ctl->console, "Alerts    %lld not yet delivered",
                     number_at(status, "undelivered"));
}

static void print_window(struct ctl *ctl, const struct reply *window)
{
    const char *reason = reply_member(window, "reason")->text;
    struct wall from = ctl_instant(ctl, window, "from"), until = ctl_instant(ctl, window, "until");
    bool is_open = strcmp(reply_member(window, "state")->text, "open") == 0;
    struct buf text = {0};

    buf_printf(&text, "%s paused by %s %s %s", reply_member(window, "jobs")->text,
               reply_member(window, "set_by")->text, is_open ? "since" : "from",
               zone_casual(ctl_zone(ctl), wall_floor(from, SECOND_MS), ctl->now).text);
    if (until.ms)
        buf_printf(&text, " until %s",
                   zone_casual(ctl_zone(ctl), wall_floor(until, SECOND_MS), ctl->now).text);
    if (*reason)
        buf_printf(&text, " (%s)", reason);
    console_line(&ctl->console, "Window    %s", text.data);
    buf_destroy(&text);
}

static bool run_status(struct ctl *ctl)
{
    const struct reply *status = client_call(&ctl->client, COMMAND_STATUS, NULL);
    struct console *console = &ctl->console;

    if (!status)
        return false;
    long long timers = timers_count_enabled(ctl);
    if (ctl->json) {
        json_t *all = tojson_reply(status);
        json_object_set_new(all, "systemd_timers", timers < 0 ? json_null() : json_integer(timers));
        tojson_print(&console->out, all);
        return true;
    }
    long long bytes = number_at(status, "store_bytes"); /* 0 unless the caller is an admin */
    struct wall started = ctl_instant(ctl, status, "started");
    console_line(console, "Daemon    aecrond %s, pid %lld, up %s",
                 reply_member(status, "version")->text, number_at(status, "pid"),
                 duration_rough(MAX(ctl->now.ms - started.ms, 0)).text);
    console_line(console, "Socket    %s", ctl->client.path);
    console_line(console, "State     %s (%s%s%s)", reply_member(status, "state_dir")->text,
                 reply_member(status, "store")->text, bytes ? ", " : "",
                 bytes ? size_rough(bytes).text : "");
    console_line(console, "Zone      %s", reply_member(status, "timezone")->text);
    if (reply_member(status, "cluster")->type != REPLY_NULL)
        console_line(console, "Cluster   %s (%s)", reply_member(status, "cluster")->text,
                     reply_member(status, "cluster_state")->text);
    print_counts(ctl, status);
    if (timers > 0)
        console_line(console, "Timers    %lld run by systemd, not by aecron; see aecron-migrate(7)",
                     timers);
    REPLY_EACH (window, reply_member(status, "windows"))
        print_window(ctl, window);
    if (reply_member(status, "problems")->count == 0)
        console_line(console, "Problems  none");
    else
        console_line(console, "Problems  %zu", reply_member(status, "problems")->count);
    print_problems(ctl, status, console_sentence);
    return true;
}

const struct cmd cmd_status = {
    .name = "status",
    .usage = "",
    .summary = "Print the daemon's statistics and problems",
    .example = "aectl status",
    .run = run_status,
};

static bool run_ping(struct ctl *ctl)
{
    ctl->client.timeout_ms = PROBE_TIMEOUT_MS;
    const struct reply *reply = client_call(&ctl->client, COMMAND_PING, NULL);
    if (!reply || ctl->json)
        return ctl_print_json(ctl, reply);
    console_line(&ctl->console, "%s", reply->text);
    return true;
}

const struct cmd cmd_ping = {
    .name = "ping",
    .usage = "",
    .summary = "Check that the daemon answers",
    .example = "until aectl ping; do sleep 1; done",
    .run = run_ping,
};

/* Monitoring reads standard output, so that is where an absent daemon is reported too. */
static bool report_unreachable(struct ctl *ctl)
{
    bool down = ctl->client.failure == CLIENT_DOWN;

    if (ctl->json)
        tojson_print(&ctl->console.out,
                     json_pack("{s:s, s:n, s:[{s:s, s:s, s:o}]}", "status",
                               down ? "critical" : "unknown", "jobs", "problems", "kind", "daemon",
                               "level", "error", "message", json_of_text(ctl->err.text)));
    else
        console_line(&ctl->console, "%s: %s", down ? "CRITICAL" : "UNKNOWN", ctl->err.text);
    return ctl_fail_quietly(ctl, down ? NAGIOS_CRITICAL : NAGIOS_UNKNOWN);
}

static bool run_health(struct ctl *ctl)
{
    static const char *const verdicts[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    enum nagios_status status = NAGIOS_OK;

    ctl->client.timeout_ms = PROBE_TIMEOUT_MS;
    if (!selector_check_names(ctl, NAMES_PRESENT))
        return report_unreachable(ctl);
    struct ctl_request query = query_start(COMMAND_HEALTH);
    selector_add(ctl, &query);
    const struct reply *health = client_ask(&ctl->client, &query);
    if (!health)
        return report_unreachable(ctl);
    while (status < NAGIOS_UNKNOWN &&
           strcasecmp(verdicts[status], reply_member(health, "status")->text) != 0)
        status++;
    if (status == NAGIOS_OK && ctl->status == EXIT_FAILED) {
        error_format(&ctl->err, 0, "a job that is named does not exist");
        return report_unreachable(ctl);
    }
    size_t count = reply_member(health, "problems")->count;
    if (ctl->json) {
        ctl_print_json(ctl, health);
    } else if (*reply_member(health, "reason")->text) {
        console_line(&ctl->console, "%s: %s", verdicts[status],
                     reply_member(health, "reason")->text);
        print_problems(ctl, health, console_sentence);
    } else {
        console_line(&ctl->console, "%s: %lld job%s, %zu problem%s", verdicts[status],
                     number_at(health, "jobs"), style_plural(number_at(health, "jobs")), count,
                     style_plural((int64_t)count));
        print_problems(ctl, health, console_sentence);
    }
    return status == NAGIOS_OK || ctl_fail_quietly(ctl, status);
}

const struct cmd cmd_health = {
    .name = "health",
    .usage = "[SELECTOR]",
    .summary = "Check the daemon and its jobs, for monitoring",
    .details = "The exit status is that of a Nagios plugin: 0 ok, 1 warning, 2 critical (as with "
               "no daemon), 3 unknown (as for a user who has no jobs).",
    .example = "aectl health || page-the-admin",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_health,
};

static bool run_metrics(struct ctl *ctl)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_METRICS)};
    struct buf text = {0};

    for (const struct reply *page; console_spill(&ctl->console) && (page = pager_next(&pager));) {
        if (ctl->json)
            buf_add(&text, page->text, page->size);
        else
            console_data(&ctl->console, page->text, page->size);
    }
    bool ok = pager_finish(&pager);
    if (ok && ctl->json)
        tojson_print(&ctl->console.out,
                     json_pack("{s:o}", "text", json_of_bytes(buf_str(&text), text.len)));
    buf_destroy(&text);
    return ok;
}

const struct cmd cmd_metrics = {
    .name = "metrics",
    .usage = "",
    .summary = "Print metrics in Prometheus format",
    .example = "aectl metrics | grep last_success",
    .run = run_metrics,
};

static void add_change(struct text_table *table, const struct reply *change)
{
    const char *what = reply_member(change, "change")->text;
    struct buf detail = {0};

    REPLY_EACH (key, reply_member(change, "keys"))
        buf_printf(&detail, "%s%s", detail.len ? ", " : "", key->text);
    buf_printf(&detail, "%s%s", detail.len ? " in " : "", reply_member(change, "source")->text);
    table_add(table, COLOUR_NONE, reply_member(change, "job")->text);
    table_add(table,
              what[0] == 'a'   ? COLOUR_GREEN
              : what[0] == 'r' ? COLOUR_RED
                               : COLOUR_YELLOW,
              what);
    table_add(table, COLOUR_NONE, detail.data);
    buf_destroy(&detail);
}

static void print_changes(struct ctl *ctl, const struct reply *reply, const char *lead)
{
    static const struct table_column columns[] = {
        {"JOB", COLUMN_NAME}, {"CHANGE", COLUMN_LEFT}, {"DETAIL", COLUMN_PROSE}, {0}};
    struct text_table table = {.style = &ctl->console.style, .columns = columns};
    long long added = number_at(reply, "added"), changed = number_at(reply, "changed"),
              removed = number_at(reply, "removed");
    bool settings = number_at(reply, "settings");

    REPLY_EACH (change, reply_member(reply, "changes"))
        add_change(&table, change);
    table_sort(&table);
    table_print(&table, &ctl->console.out);
    if (added || changed || removed || settings)
        console_line(&ctl->console, "%s: %lld added, %lld changed, %lld removed%s.", lead, added,
                     changed, removed, settings ? ", new settings" : "");
    else
        console_line(&ctl->console, "No changes.");
}

static bool read_files(struct ctl *ctl, enum command_id command, const char *lead)
{
    ctl->client.timeout_ms = CLIENT_NO_TIMEOUT;
    const struct reply *reply = client_call(&ctl->client, command, NULL);
    if (!reply)
        return false;
    if (ctl->json)
        ctl_print_json(ctl, reply);
    else
        print_changes(ctl, reply, lead);
    print_problems(ctl, reply, console_aside);
    REPLY_EACH (problem, reply_member(reply, "problems")) {
        if (is_error(problem))
            return ctl_fail_quietly(ctl, EXIT_FAILED);
    }
    return true;
}

static bool run_reload(struct ctl *ctl)
{
    return read_files(ctl, COMMAND_RELOAD, "Reloaded");
}

const struct cmd cmd_reload = {
    .name = "reload",
    .usage = "",
    .summary = "Read the files again now, and print what changed",
    .details = "It fails if a file is broken; that file keeps its last good jobs. The daemon also "
               "reloads by itself.",
    .example = "aectl reload",
    .run = run_reload,
};

static bool run_diff(struct ctl *ctl)
{
    return read_files(ctl, COMMAND_DIFF, "A reload would give");
}

const struct cmd cmd_diff = {
    .name = "diff",
    .usage = "",
    .summary = "Print what a reload would change",
    .example = "aectl diff",
    .run = run_diff,
};
