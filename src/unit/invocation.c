/* systemd forgets a unit as soon as it has succeeded, unless a client of the bus holds it, and it
 * sends no signals while it is executed again. So news of the unit is taken from two sources, in
 * the order in which systemd sent it. Its signals show each change, up to the last before the unit
 * is forgotten. A reading of all properties, after each signal and at growing intervals, makes up
 * for lost signals and samples CPU and memory. Only a reading ends the wait, because a service with
 * Restart= passes through `failed` between its tries.
 *
 * The invocation id tells the run's own invocation from the one before and from any later one. */
#include "unit/invocation.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/timer_stamp.h"
#include "unit/journal.h"
#include "unit/manager.h"
#include "unit/verdict.h"

/* The interval between readings is this share of the time so far, within these bounds. */
#define READING_SHARE 16
#define READING_MIN_MS 25
#define READING_MAX_MS (2 * SECOND_MS)

enum invocation_stage {
    INVOCATION_NOT_ASKED,
    INVOCATION_ASKED, /* the start has been sent to systemd */
    INVOCATION_OWNED, /* `own` is set */
    INVOCATION_GONE,  /* systemd has forgotten it, or has begun another */
};

enum stop_stage {
    STOP_NONE,
    STOP_WANTED,
    STOP_SENT,
    STOP_KILL_SENT,
};

struct invocation {
    const struct unit_request *request;
    struct run_status *report;
    struct manager manager;
    struct journal_copy journal;
    int signals;

    enum invocation_stage stage;
    struct mono began;
    struct unit_properties latest, own;
    bool has_news; /* since the last reading */
    bool was_cut_short;
    sd_id128_t earlier;
    uint32_t job_id;
    char job_result[PROPERTY_TEXT_SIZE];

    enum stop_stage stop;
    struct mono kill_at;
};

/* A service that handles TERM ends as if it had finished, so only the start of its stop tells the
 * two apart. One that is stopped has neither exited nor failed by then, and has a job of systemd's.
 * A restart of a service that is still starting takes over the start job, and so has its id. */
static bool begins_forced_stop(const struct invocation *run, const struct unit_properties *seen)
{
    return strcmp(seen->active_state, "deactivating") == 0 &&
           strcmp(run->own.active_state, "deactivating") != 0 &&
           strcmp(seen->result, "success") == 0 && !seen->main_exit.code && seen->job_id &&
           (seen->job_id != run->job_id || seen->main_pid);
}

static void observe(struct invocation *run)
{
    const struct unit_properties *seen = &run->latest;
    bool is_new =
        !sd_id128_is_null(seen->invocation) && !sd_id128_equal(seen->invocation, run->earlier);

    if (run->stage == INVOCATION_ASKED && is_new)
        run->stage = INVOCATION_OWNED;
    else if (run->stage == INVOCATION_OWNED &&
             !sd_id128_equal(seen->invocation, run->own.invocation) &&
             !(is_new && (seen->restarts > run->own.restarts ||
                          strcmp(run->own.sub_state, "auto-restart") == 0)))
        run->stage = INVOCATION_GONE;
    if (run->stage == INVOCATION_OWNED) {
        run->was_cut_short |= begins_forced_stop(run, seen);
        run->own = *seen;
    }
    run->journal.main_pid = run->own.main_pid;
}

/* The changes of a service come in two signals, and those of the unit interface are the second. */
static int on_properties_changed(sd_bus_message *message, void *context, sd_bus_error *error)
{
    struct invocation *run = context;
    const char *interface;

    (void)error;
    run->has_news = true;
    if (sd_bus_message_read(message, "s", &interface) > 0 &&
        properties_read(message, &run->latest) && strcmp(interface, UNIT_INTERFACE) == 0)
        observe(run);
    return 0;
}

static int on_job_removed(sd_bus_message *message, void *context, sd_bus_error *error)
{
    struct invocation *run = context;
    const char *result;
    uint32_t id;

    (void)error;
    if (sd_bus_message_read(message, "uoss", &id, NULL, NULL, &result) > 0 && id == run->job_id) {
        snprintf(run->job_result, sizeof(run->job_result), "%s", result);
        run->has_news = true;
    }
    return 0;
}

/* The private socket sends signals unasked, names no sender, and cannot hold a unit. */
static bool subscribe(void *context, struct error *err)
{
    struct invocation *run = context;
    struct manager *manager = &run->manager;
    bool is_bus = sd_bus_is_bus_client(manager->bus) > 0;
    const char *sender = is_bus ? "org.freedesktop.systemd1" : NULL;
    char *path = properties_path(run->latest.id);
    bool ok =
        sd_bus_match_signal(manager->bus, NULL, sender, path, "org.freedesktop.DBus.Properties",
                            "PropertiesChanged", on_properties_changed, run) >= 0 &&
        sd_bus_match_signal(manager->bus, NULL, sender, MANAGER_PATH, MANAGER_INTERFACE,
                            "JobRemoved", on_job_removed, run) >= 0;

    free(path);
    if (!ok)
        return error_set(err, "cannot listen to systemd's signals");
    return !is_bus || (manager_call(manager, NULL, err, "Subscribe", "") &&
                       manager_call(manager, NULL, err, "RefUnit", "s", run->latest.id));
}

static bool take_reading(struct invocation *run, struct error *err)
{
    struct unit_properties unit;

    if (!manager_read_unit_patiently(&run->manager, run->request->unit, &unit, err))
        return false;
    run->latest = unit;
    run->has_news = false;
    observe(run);
    if (run->stage == INVOCATION_OWNED)
        verdict_add_usage(run->report, &unit);
    return true;
}

static void take_stop_signal(struct invocation *run)
{
    struct signalfd_siginfo info;

    if (read(run->signals, &info, sizeof(info)) <= 0 || run->stop != STOP_NONE)
        return;
    run->stop = STOP_WANTED;
    run->kill_at.ms = clock_mono().ms + run->request->kill_grace_ms;
    run->has_news = true;
}

/* Copy output until there is news or the next reading is due. */
static void wait_for_news(struct invocation *run)
{
    int64_t interval_ms = (clock_mono().ms - run->began.ms) / READING_SHARE;
    int64_t due_ms = clock_mono().ms + MIN(MAX(interval_ms, READING_MIN_MS), READING_MAX_MS);

    if (run->stop == STOP_SENT && run->kill_at.ms > clock_mono().ms)
        due_ms = MIN(due_ms, run->kill_at.ms);
    for (int64_t left_ms = 0; left_ms >= 0; left_ms = due_ms - clock_mono().ms - 1) {
        bool has_more = journal_copy_some(&run->journal);
        manager_dispatch(&run->manager);
        take_stop_signal(run);
        if (run->has_news || !run->manager.bus)
            return;
        struct pollfd fds[] = {{.fd = sd_bus_get_fd(run->manager.bus), .events = POLLIN},
                               {.fd = run->signals, .events = POLLIN},
                               {.fd = run->journal.fd, .events = POLLIN}};
        poll(fds, ARRAY_SIZE(fds), has_more ? 0 : (int)left_ms + 1);
    }
}

static bool is_idle(const struct unit_properties *unit)
{
    return properties_is_stopped(unit) && !unit->job_id;
}

static bool attach(struct invocation *run, struct error *err)
{
    /* The first reading gives the unit's true name, under which its signals come. */
    if (!take_reading(run, err))
        return false;
    if (strcmp(run->latest.load_state, "loaded") != 0)
        return error_set(err, "systemd has it as %s", run->latest.load_state);
    run->manager.on_connect = subscribe;
    run->manager.context = run;
    if (!subscribe(run, err))
        manager_destroy(&run->manager);
    return take_reading(run, err);
}

/* A unit has one invocation at a time, so `allow` waits as `queue` does. The report has a message
 * if the run is not to start. */
static bool follow_overlap(struct invocation *run, struct error *err)
{
    enum overlap overlap = run->request->overlap;
    const char *unit = run->request->unit;

    if (overlap == OVERLAP_REPLACE && !is_idle(&run->latest) &&
        !manager_call(&run->manager, NULL, err, "StopUnit", "ss", unit, "replace"))
        return false;
    for (take_stop_signal(run); !is_idle(&run->latest) && run->stop == STOP_NONE;) {
        if (overlap != OVERLAP_REPLACE && properties_stays_active(&run->latest)) {
            verdict_say(run->report, END_UNIT_SKIPPED,
                        "%s stays active after its work, so a start does nothing; to stop it "
                        "first, set overlap: replace",
                        unit);
            return true;
        }
        if (overlap == OVERLAP_SKIP) {
            verdict_say(run->report, END_UNIT_SKIPPED,
                        "%s was already active, and this job has overlap: skip", unit);
            return true;
        }
        wait_for_news(run);
        if (!take_reading(run, err))
            return false;
    }
    if (run->stop != STOP_NONE)
        verdict_say(run->report, END_UNIT_INTERRUPTED, "the run had not yet started %s", unit);
    return true;
}

/* A start that gets no answer may have been taken, so it is never sent again. */
static bool start(struct invocation *run, struct error *err)
{
    const struct unit_request *request = run->request;
    sd_bus_message *reply = NULL;
    const char *job_path;

    /* If the timer is started again, it must not make up for this slot. */
    if (trigger_is_scheduled(request->trigger) || request->trigger == TRIGGER_TAKEOVER)
        timer_stamp_advance(request->system, request->timer, request->slot);
    run->earlier = run->latest.invocation;
    run->stage = INVOCATION_ASKED;
    run->began = clock_mono();
    if (manager_call(&run->manager, &reply, err, "StartUnit", "ss", request->unit, "replace") &&
        sd_bus_message_read(reply, "o", &job_path) > 0)
        run->job_id = (uint32_t)strtoul(basename(job_path), NULL, 10);
    sd_bus_message_unref(reply);
    return !run->manager.was_refused;
}

/* A call that fails is made again after the next reading. */
static void carry_out_stop(struct invocation *run)
{
    const char *unit = run->request->unit;
    struct manager *manager = &run->manager;
    struct error ignored;

    if (run->stop == STOP_WANTED &&
        (manager_call(manager, NULL, &ignored, "StopUnit", "ss", unit, "replace") ||
         manager->was_refused))
        run->stop = STOP_SENT;
    if (run->stop == STOP_SENT && clock_mono().ms >= run->kill_at.ms &&
        manager_call(manager, NULL, &ignored, "KillUnit", "ssi", unit, "all", SIGKILL))
        run->stop = STOP_KILL_SENT;
}

static bool is_over(const struct invocation *run)
{
    const struct unit_properties *unit = &run->latest;

    if (run->stage == INVOCATION_GONE)
        return true;
    if (unit->job_id && (unit->job_id == run->job_id || !run->job_id))
        return false;
    return properties_is_stopped(unit) || properties_stays_active(unit);
}

static void conclude(struct invocation *run)
{
    struct run_status *report = run->report;

    if (run->stage == INVOCATION_ASKED)
        verdict_of_job(report, &run->latest, run->job_result);
    else
        verdict_of_invocation(report, &run->own,
                              run->was_cut_short || strcmp(run->job_result, "canceled") == 0);
    /* The supervisor knows why it has stopped the run. */
    if (run->stop != STOP_NONE)
        verdict_say(report, END_UNIT_INTERRUPTED, "%s", "");
}

static bool start_and_follow(struct invocation *run, struct error *err)
{
    struct error cause;
    bool is_followed;

    if (!start(run, err))
        return false;
    while ((is_followed = take_reading(run, &cause)) && !is_over(run)) {
        carry_out_stop(run);
        wait_for_news(run);
    }
    if (is_followed)
        conclude(run);
    else
        verdict_say(run->report, END_UNIT_INTERRUPTED, "the result of %s is unknown: %s",
                    run->request->unit, cause.text);
    return true;
}

static bool perform(struct invocation *run, struct error *err)
{
    if (run->signals < 0)
        return error_errno(err, "cannot watch for signals");
    if (!attach(run, err) || !follow_overlap(run, err))
        return false;
    if (run->report->message[0])
        return true;
    journal_copy_init(&run->journal, run->request->system, &run->latest);
    bool ok = start_and_follow(run, err);
    journal_copy_finish(&run->journal);
    return ok;
}

void invocation_run(const struct unit_request *request, struct run_status *report)
{
    struct invocation run = {
        .request = request,
        .report = report,
        .manager.system = request->system,
        .journal.fd = -1,
        .began = clock_mono(),
    };
    struct error err;
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    run.signals = signalfd(-1, &stop, SFD_CLOEXEC | SFD_NONBLOCK);
    if (!perform(&run, &err))
        verdict_say(report, END_ERROR, "cannot start %s: %s", request->unit, err.text);
    manager_destroy(&run.manager);
    file_close(&run.signals);
}
