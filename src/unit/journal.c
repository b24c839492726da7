/* Entries are chosen by unit and time. The invocation id alone would not do: journald looks it up
 * when it reads a line, and by then a short-lived unit may have none.
 *
 * For a user's unit journald looks up the unit's name in the same way, so a line from a process
 * that has already ended has none. Such a line is the unit's if it is from the main process, or if
 * it came through the same stream as an earlier line of the unit. */
#include "unit/journal.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-messages.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/clock.h"
#include "sys/file.h"

#define ENTRIES_AT_ONCE 1000
#define FINISH_MS (5 * SECOND_MS)
#define QUIET_MS 250

static int add_match(sd_journal *journal, char *match)
{
    int result = sd_journal_add_match(journal, match, 0);

    free(match);
    return result;
}

static bool select_unit(sd_journal *journal, bool system, const char *unit, uint64_t since_us)
{
    sd_id128_t boot;

    return add_match(journal, system ? mem_printf("_SYSTEMD_UNIT=%s", unit)
                                     : mem_printf("_UID=%u", geteuid())) >= 0 &&
           sd_id128_get_boot(&boot) >= 0 &&
           add_match(journal,
                     mem_printf("_BOOT_ID=" SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(boot))) >= 0 &&
           sd_journal_seek_monotonic_usec(journal, boot, since_us) >= 0;
}

void journal_copy_init(struct journal_copy *copy, bool system, const struct unit_properties *unit)
{
    const char *space = unit->log_namespace;

    *copy = (struct journal_copy){
        .fd = -1,
        .since_us = (uint64_t)clock_mono_us(),
        .user_unit = system ? NULL : mem_strdup(unit->id),
        .earlier = unit->invocation,
        .journald =
            mem_printf("/run/systemd/journal%s%s/io.systemd.journal", *space ? "." : "", space),
    };
    if (sd_journal_open_namespace(&copy->journal, *space ? space : NULL, SD_JOURNAL_LOCAL_ONLY) < 0)
        return;
    sd_journal_set_data_threshold(copy->journal, 0);
    int fd = sd_journal_get_fd(copy->journal);
    if (select_unit(copy->journal, system, unit->id, copy->since_us)) {
        copy->fd = MAX(fd, -1);
        return;
    }
    sd_journal_close(copy->journal);
    copy->journal = NULL;
}

/* The value of a field of the present entry, or NULL. */
static const char *field_value(sd_journal *journal, const char *name, size_t *size)
{
    const void *data;

    if (sd_journal_get_data(journal, name, &data, size) < 0)
        return NULL;
    *size -= strlen(name) + 1;
    return (const char *)data + strlen(name) + 1;
}

static bool field_equals(sd_journal *journal, const char *name, const char *text)
{
    size_t size;
    const char *value = field_value(journal, name, &size);

    return value && text && size == strlen(text) && memcmp(value, text, size) == 0;
}

static bool is_from_user_unit(struct journal_copy *copy)
{
    char pid[16];
    size_t size;

    snprintf(pid, sizeof(pid), "%u", copy->main_pid);
    if (!field_equals(copy->journal, "_SYSTEMD_USER_UNIT", copy->user_unit) &&
        !field_equals(copy->journal, "_PID", pid))
        return field_equals(copy->journal, "_STREAM_ID", copy->stream);
    const char *stream = field_value(copy->journal, "_STREAM_ID", &size);
    if (stream) {
        free(copy->stream);
        copy->stream = mem_copy(stream, size);
    }
    return true;
}

static void copy_entry(struct journal_copy *copy)
{
    char earlier[SD_ID128_STRING_MAX];
    uint64_t stored_us;
    size_t size;

    /* A seek to beyond the last entry can land before it. */
    if (sd_journal_get_monotonic_usec(copy->journal, &stored_us, NULL) < 0 ||
        stored_us < copy->since_us)
        return;
    if (field_equals(copy->journal, "_SYSTEMD_INVOCATION_ID",
                     sd_id128_to_string(copy->earlier, earlier)) ||
        (copy->user_unit && !is_from_user_unit(copy)))
        return;
    const char *value = field_value(copy->journal, "MESSAGE", &size);
    if (!value)
        return;
    fwrite(value, 1, size, stdout);
    putchar('\n');
}

bool journal_copy_some(struct journal_copy *copy)
{
    int count = 0;

    if (!copy->journal)
        return false;
    sd_journal_process(copy->journal);
    if (copy->user_unit && !copy->main_pid && !copy->has_ended)
        return false;
    for (; count < ENTRIES_AT_ONCE && sd_journal_next(copy->journal) > 0; count++)
        copy_entry(copy);
    fflush(stdout);
    return count > 0;
}

/* journald answers this once it has stored all that was sent to it before. Only root may ask. */
static bool synchronize(const char *journald)
{
    static const char call[] = "{\"method\":\"io.systemd.Journal.Synchronize\"}";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    char reply[256] = "";

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", journald);
    bool ok = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
              send(fd, call, sizeof(call), MSG_NOSIGNAL) == sizeof(call) &&
              poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)FINISH_MS) > 0 &&
              read(fd, reply, sizeof(reply) - 1) > 0 && !strstr(reply, "\"error\"");
    file_close(&fd);
    return ok;
}

void journal_copy_finish(struct journal_copy *copy)
{
    int quiet_ms = copy->journal && !synchronize(copy->journald) ? QUIET_MS : 0;
    int64_t deadline_ms = clock_mono().ms + FINISH_MS;
    bool is_quiet = false;

    copy->has_ended = true;
    /* Another invocation may have begun, and could log for ever. */
    while (!is_quiet && clock_mono().ms < deadline_ms) {
        if (journal_copy_some(copy))
            continue;
        poll(NULL, 0, quiet_ms);
        is_quiet = !journal_copy_some(copy);
    }
    sd_journal_close(copy->journal);
    free(copy->journald);
    free(copy->user_unit);
    free(copy->stream);
}

void journal_settle(void)
{
    if (!synchronize("/run/systemd/journal/io.systemd.journal"))
        poll(NULL, 0, QUIET_MS);
}

/* Any process can log these fields, so the sender is checked. */
static bool select_messages(sd_journal *journal, bool system, const char *unit,
                            const char *const *ids)
{
    sd_journal_flush_matches(journal);
    bool ok =
        add_match(journal, mem_printf("%sUNIT=%s", system ? "" : "USER_", unit)) >= 0 &&
        add_match(journal, system ? mem_strdup("_PID=1") : mem_printf("_UID=%u", geteuid())) >= 0;
    for (; ok && *ids; ids++)
        ok = add_match(journal, mem_printf("MESSAGE_ID=%s", *ids)) >= 0;
    return ok;
}

/* The last time up to `until` that systemd said of `unit` one of the messages `ids`. */
static struct logged_time find_last(sd_journal *journal, bool system, const char *unit,
                                    const char *const *ids, struct wall until)
{
    uint64_t until_us = (uint64_t)until.ms * 1000 + 999, wall_us, mono_us;
    bool ok = select_messages(journal, system, unit, ids) &&
              sd_journal_seek_realtime_usec(journal, until_us) >= 0;

    while (ok && sd_journal_previous(journal) > 0) {
        if (sd_journal_get_realtime_usec(journal, &wall_us) < 0 || wall_us > until_us)
            continue;
        /* With no place for the boot's id, this fails for an entry of another boot. */
        if (sd_journal_get_monotonic_usec(journal, &mono_us, NULL) < 0)
            mono_us = 0;
        return (struct logged_time){{(int64_t)(wall_us / 1000)}, {(int64_t)(mono_us / 1000)}};
    }
    return (struct logged_time){0};
}

struct timer_past journal_read_past(bool system, const char *unit, const char *timer)
{
    static const char *const starts[] = {SD_MESSAGE_UNIT_STARTING_STR, SD_MESSAGE_UNIT_STARTED_STR,
                                         NULL};
    static const char *const stops[] = {SD_MESSAGE_UNIT_STOPPED_STR, NULL};
    struct timer_past past = {0};
    struct wall now = clock_wall();
    sd_journal *journal;

    if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY) < 0)
        return past;
    past.timer_started = find_last(journal, system, timer, starts, now);
    past.timer_stopped = find_last(journal, system, timer, stops, now);
    past.unit_started = find_last(journal, system, unit, starts, now);
    past.unit_started_before_stop =
        find_last(journal, system, unit, starts, past.timer_stopped.wall);
    sd_journal_close(journal);
    return past;
}
