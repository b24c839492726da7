/* An entry gives its request in the words of aectl. Requests can hold secrets, so a word is left
 * out unless it is known to be harmless: a new command is covered, and gives nothing away. */
#include "daemon/server/audit.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/quota.h"
#include "store/history.h"
#include "sys/file.h"
#include "sys/unix.h"

#define ENTRY_MAX_BYTES 1000
#define WORD_MAX_BYTES 300

/* While commits fail, entries wait in memory. Any beyond these go only to the log. */
#define UNSAVED_MAX_ENTRIES 1000

/* A commit with this many entries is still short, so the claims behind it are not late. */
#define COMMIT_MAX_ENTRIES 4000

#define NO_LOGIN_UID "4294967295"

struct audit_entry {
    char *text;
    char *job; /* or NULL */
    char *user;
    uint32_t owner;
    int64_t commit;
};

struct audit_entries {
    struct audit_entry *items;
    size_t count;
};

struct audit {
    struct database *database;
    struct owners *owners;
    struct commit *commit;
    struct buf named_jobs;
    struct audit_entries held;
    struct audit_entries undoable;       /* oldest first */
    int64_t since_commit, since_failure; /* how many entries */
};

/* A command that is not here goes by its name in the protocol. */
static const char *const verbs[COMMAND_COUNT] = {
    [COMMAND_RELOAD] = "reload",
    [COMMAND_JOB_ADD] = "add",
    [COMMAND_JOB_REPLACE] = "replace",
    [COMMAND_JOB_COMMIT] = "add --file",
    [COMMAND_JOB_DEL] = "delete",
    [COMMAND_JOB_UNDELETE] = "undelete",
    [COMMAND_JOB_RUN] = "run",
    [COMMAND_JOB_RERUN] = "rerun",
    [COMMAND_BACKFILL_ADD] = "backfill",
    [COMMAND_BACKFILL_CANCEL] = "backfill --cancel",
    [COMMAND_JOB_PAUSE] = "pause",
    [COMMAND_JOB_RESUME] = "resume",
    [COMMAND_JOB_KILL] = "kill",
    [COMMAND_WINDOW_ADD] = "pause",
    [COMMAND_WINDOW_END] = "resume",
    [COMMAND_LOCK_SET] = "resize lock",
    [COMMAND_CLUSTER_RESET] = "cluster-reset",
    [COMMAND_AT_ADD] = "at",
    [COMMAND_AT_COMMIT] = "at --each",
    [COMMAND_OWNER_ADOPT] = "adopt",
    [COMMAND_OWNER_PURGE] = "purge",
    [COMMAND_CRONTAB_SET] = "install crontab",
    [COMMAND_CRONTAB_DEL] = "remove crontab",
};

/* The options whose values are shown. */
static const char *const plain_options[] = {"FOR", "FROM",  "LOCK", "PARALLEL", "REASON",
                                            "RUN", "SINCE", "SLOT", "TAG",      "UNTIL"};

bool audit_covers(const struct command *command)
{
    return command->flags & (COMMAND_CHANGES | COMMAND_SETTLES);
}

bool audit_is_backed_up(const struct audit *audit)
{
    return audit->since_commit >= COMMIT_MAX_ENTRIES;
}

static void drop_first(struct audit_entries *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(entries->items[i].text);
        free(entries->items[i].job);
        free(entries->items[i].user);
    }
    entries->count -= count;
    if (entries->count > 0) {
        memmove(entries->items, entries->items + count, entries->count * sizeof(*entries->items));
        return;
    }
    free(entries->items);
    entries->items = NULL;
}

/* Quoted, so that no word can pass for more of the entry. */
static void add_word(struct buf *out, const char *word)
{
    struct buf text = {0};

    text_repair(&text, word, strnlen(word, WORD_MAX_BYTES + 4));
    text_cut(&text, WORD_MAX_BYTES);
    buf_add_char(out, ' ');
    text_shell_quote(out, buf_str(&text));
    buf_destroy(&text);
}

static bool is_plain_option(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(plain_options); i++) {
        if (strcasecmp(word, plain_options[i]) == 0)
            return true;
    }
    return false;
}

static void add_flag(struct buf *out, const char *option)
{
    buf_add_str(out, " --");
    for (; *option; option++)
        buf_add_char(out, (char)tolower((unsigned char)*option));
}

/* Append the target and the plain arguments, and give the index of the word after them. */
static size_t add_arguments(struct buf *out, const struct command *command,
                            const struct request *request)
{
    bool has_target = command->target != TARGET_DAEMON && command->target != TARGET_CALLER;
    bool is_window =
        command == &commands[COMMAND_WINDOW_ADD] || command == &commands[COMMAND_WINDOW_END];
    size_t i = 1;

    if (is_window && *request->words[1]) {
        char *glob = mem_printf("%s/%s", request->words[1], request->words[2]);
        add_word(out, glob);
        free(glob);
        return 3;
    }
    for (; i < request->count && i <= has_target + command->plain; i++) {
        if (*request->words[i])
            add_word(out, request->words[i]);
    }
    return i;
}

/* After the target and the plain arguments come options, or keys and their values. */
static void add_request(struct buf *out, const struct command *command,
                        const struct request *request)
{
    const char *verb = verbs[command - commands];
    struct error ignored;

    buf_add_str(out, verb ? verb : command->name);
    size_t i = add_arguments(out, command, request);
    for (const char *last_key = ""; i < request->count && out->len < ENTRY_MAX_BYTES; i += 2) {
        const char *word = request->words[i];
        bool has_value = i + 1 < request->count;
        if (has_value && is_plain_option(word)) {
            add_flag(out, word);
            add_word(out, request->words[i + 1]);
        } else if (has_value && field_find(word, &ignored) != FIELD_NONE) {
            if (strcmp(word, last_key) != 0)
                buf_printf(out, " %s ...", word);
            last_key = word;
        } else if (!text_ends_with(out->data, " ...")) {
            buf_add_str(out, " ...");
        }
    }
}

void audit_name_job(struct audit *audit, uint32_t owner, const char *name)
{
    struct reference job;

    if (audit->named_jobs.len >= ENTRY_MAX_BYTES)
        return;
    owners_reference(audit->owners, OWNER_ADMIN, owner, name, &job);
    buf_printf(&audit->named_jobs, "%s %s", audit->named_jobs.len ? "," : ":", job.text);
}

static void hold(struct audit *audit, struct buf *text, const char *job)
{
    buf_add_str(text, buf_str(&audit->named_jobs));
    buf_clear(&audit->named_jobs);
    text_cut(text, ENTRY_MAX_BYTES);
    *ARRAY_PUSH(audit->held.items, audit->held.count) =
        (struct audit_entry){.text = buf_take(text), .job = job ? mem_strdup(job) : NULL};
}

void audit_hold(struct audit *audit, const struct call *call, const struct request *request,
                const char *reply)
{
    struct reference job;
    struct buf text = {0};

    add_request(&text, call->command, request);
    if (*reply == ':')
        buf_printf(&text, " -> %.*s", (int)strcspn(reply + 1, "\r"), reply + 1);
    bool is_job =
        call->command->target >= TARGET_NAME && call->command != &commands[COMMAND_LOCK_SET];
    if (is_job)
        owners_reference(audit->owners, OWNER_ADMIN, call->owner, call->name, &job);
    hold(audit, &text, is_job ? job.text : NULL);
}

/* Under sudo every operator is root, but the kernel remembers who logged in. It is not asked about
 * other users, who could borrow the pid of somebody else's process. */
static const char *identify(struct audit *audit, struct client *client)
{
    char path[48], login[16];

    if (client->owner != OWNER_ADMIN)
        return owners_name(audit->owners, client->owner);
    if (client->admin_name)
        return client->admin_name;
    struct ucred peer = unix_peer(client->fd);
    snprintf(path, sizeof(path), "/proc/%d/loginuid", (int)peer.pid);
    const char *name = peer.uid == 0 ? "root" : owners_name(audit->owners, OWNER_ADMIN);
    bool differs = file_read_line(path, login, sizeof(login)) && strcmp(login, NO_LOGIN_UID) != 0 &&
                   strtoul(login, NULL, 10) != peer.uid;
    return client->admin_name =
               differs ? mem_printf("%s (login uid %s)", name, login) : mem_strdup(name);
}

static void write_entry(struct audit *audit, struct audit_entry *entry, bool is_undone)
{
    struct engine *engine = audit->database->engine;
    struct log_entry line = {.level = is_undone ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                             .job = entry->job};
    char *text = mem_printf("%s%s: %s", is_undone ? "undone, as it could not be saved: " : "by ",
                            entry->user, entry->text);

    log_entry_add_text(&line, "user", entry->user);
    log_write_entry(&line, text);
    /* A stored entry is never left without the news that it was undone. */
    if (is_undone || !commit_failure(audit->commit) ||
        ++audit->since_failure <= UNSAVED_MAX_ENTRIES) {
        history_put_audit(&audit->database->deferred, engine_now(engine), entry->owner, text);
        entry->commit = commit_need(audit->commit, LEDGER_NOW);
        audit->since_commit++;
    }
    free(text);
}

void audit_record(struct audit *audit, struct client *client, bool is_undoable)
{
    for (size_t i = 0; i < audit->held.count; i++) {
        struct audit_entry *entry = &audit->held.items[i];
        entry->owner = client->owner;
        entry->user = mem_strdup(identify(audit, client));
        quota_spend_change(audit->database->engine, client->owner);
        write_entry(audit, entry, false);
        if (is_undoable) {
            *ARRAY_PUSH(audit->undoable.items, audit->undoable.count) = *entry;
            *entry = (struct audit_entry){0};
        }
    }
    audit_drop(audit);
}

void audit_drop(struct audit *audit)
{
    drop_first(&audit->held, audit->held.count);
    buf_clear(&audit->named_jobs);
}

void audit_record_departure(struct audit *audit, struct client *client)
{
    struct buf text = {0};

    add_request(&text, client->continuation.audited, &client->request);
    buf_add_str(&text, ", and left before the answer");
    hold(audit, &text, NULL);
    audit_record(audit, client, false);
}

/* A failure undoes every change that is not yet durable, also those of later commits. */
static void on_commit(void *context, const struct event *commit)
{
    struct audit *audit = context;
    struct audit_entries *entries = &audit->undoable;
    size_t over = 0;

    for (; over < entries->count && (commit->text || entries->items[over].commit <= commit->number);
         over++) {
        if (commit->text)
            write_entry(audit, &entries->items[over], true);
    }
    drop_first(entries, over);
    audit->since_commit = 0;
    if (!commit->text)
        audit->since_failure = 0;
}

struct audit *audit_new(struct database *database, struct owners *owners, struct commit *commit,
                        struct events *events)
{
    struct audit *audit = mem_zalloc(sizeof(*audit));

    *audit = (struct audit){.database = database, .owners = owners, .commit = commit};
    events_subscribe(events, EVENT_BIT(EVENT_COMMIT), on_commit, audit);
    return audit;
}

void audit_free(struct audit *audit)
{
    drop_first(&audit->undoable, audit->undoable.count);
    buf_destroy(&audit->named_jobs);
    free(audit);
}
