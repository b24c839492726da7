#include "unit/engine/script.h"

#include <check.h>
#include <inttypes.h>

#include "ae/simulated.h"
#include "engine/faults.h"
#include "engine/pipeline/backfill.h"
#include "engine/pipeline/copies.h"
#include "engine/pipeline/explain.h"
#include "engine/pipeline/rerun.h"
#include "engine/recovery.h"
#include "engine/runs.h"
#include "engine/why.h"
#include "schedule/timespec.h"
#include "unit/engine/world.h"

#define BEGINNING ((struct wall){INT64_C(1780272000000)})

struct play {
    struct world world;
    const struct zone *utc;
    struct buf starts, alerts; /* since they were last compared */
    struct buf got;
    char *job, *rest; /* of the line */
    uint32_t owner;
    int64_t commit_ms;
};

static int64_t duration(const char *text)
{
    struct error err;
    int64_t ms;

    ck_assert_msg(duration_parse(text + (*text == '-'), &ms, &err), "%s", err.text);
    return *text == '-' ? -ms : ms;
}

static int64_t time_until(struct play *play, const char *text)
{
    struct wall now = aeWallNow(play->world.loop), instant;
    struct error err;

    ck_assert_msg(timespec_parse_any(text, play->utc, now, &instant, &err), "%s", err.text);
    return instant.ms - now.ms + (text[2] == ':' && instant.ms < now.ms ? DAY_MS : 0);
}

static enum world_timer timer_state(const char *word)
{
    static const char *const words[] = {"stopped", "active", "pending", "owing"};
    enum world_timer state = TIMER_STOPPED;

    while (strcmp(words[state], word) != 0)
        ck_assert_int_le(++state, TIMER_OWING);
    return state;
}

static void add_item(struct buf *list, const char *text)
{
    buf_printf(list, "%s%s", list->len ? ", " : "", text);
}

static void on_start(struct world *world, const struct run *run)
{
    struct play *play = CONTAINER_OF(world, struct play, world);

    add_item(&play->starts, entry_name(run->entry));
    buf_add_str(&play->starts, strchr(zone_plain(play->utc, aeWallNow(world->loop)).text, ' '));
}

static void on_alert(struct world *world, const struct entry *entry, enum alert_kind event,
                     const struct row *row)
{
    (void)entry, (void)row;
    add_item(&CONTAINER_OF(world, struct play, world)->alerts, job_alert_name(event));
}

static int64_t commit_duration_ms(struct world *world)
{
    return CONTAINER_OF(world, struct play, world)->commit_ms;
}

static struct entry *entry_of(struct play *play)
{
    struct entry *entry = registry_find(&play->world.engine.jobs, play->owner, play->job);

    ck_assert_msg(entry != NULL, "there is no job %s", play->job);
    return entry;
}

/* Define a verb. */
#define VERB(name, ...)                                                                            \
    static void do_##name(struct play *play, struct world *world)                                  \
    {                                                                                              \
        (void)play, (void)world;                                                                   \
        __VA_ARGS__;                                                                               \
    }

VERB(job, world_put(world, play->owner, play->job, play->rest, 1))
VERB(add, world_put(world, play->owner, play->job, play->rest, SOURCE_API))
VERB(remove, jobs_remove(&world->engine, entry_of(play)))
VERB(resume, jobs_resume(&world->engine, entry_of(play)))
VERB(run, world_trigger(&world->engine, entry_of(play), TRIGGER_MANUAL))
VERB(kill, runs_kill(&world->engine, entry_of(play), 0, "a user killed it"))
VERB(wait, aeSimulateRun(world->loop, duration(play->rest)))
VERB(until, aeSimulateRun(world->loop, time_until(play, play->rest)))
VERB(step, aeSimulateStep(world->loop, duration(play->rest)))
VERB(set, aeSimulateStep(world->loop, time_until(play, play->rest)))
VERB(sleep, aeSimulateSuspend(world->loop, time_until(play, play->rest)))
VERB(stall, aeSimulateStall(world->loop, duration(play->rest)))
VERB(start, world_start(world))
VERB(stop, world_stop(world, GAP_STOPPED))
VERB(crash, world_stop(world, GAP_CRASHED))
VERB(cut, world_stop(world, GAP_REBOOTED))
VERB(restart, world_stop(world, GAP_STOPPED), world_start(world))
VERB(drain, engine_stop(&world->engine), runs_interrupt(&world->engine, false))
VERB(distrust, recovery_distrust(&world->engine), ledger_save_all(&world->engine))
VERB(disk, world->commits.unwritable = strcmp(play->rest, "full") == 0)
VERB(commits, play->commit_ms = duration(play->rest))
VERB(failures, world->commits.failures = (int)strtol(play->rest, NULL, 10))
VERB(lands, world->commits.crash_lands = true)
VERB(reports, world->report_ms = duration(play->rest))
VERB(conditions, world->unmet = strcmp(play->rest, "unmet") == 0)
VERB(misfires, world->misfires = (int)strtol(play->rest, NULL, 10))
VERB(timer, world->timer = timer_state(play->rest))
VERB(triggered, world->timer_ran = aeWallNow(world->loop))
VERB(veto, world->veto = "cron is running")
VERB(max_runs, world->limits.max_runs = strtol(play->rest, NULL, 10), world_configure(world))
VERB(quota, world->limits.max_user_runs = strtol(play->rest, NULL, 10), world_configure(world))
VERB(defaults, world_parse(&world->defaults, play->rest), world_configure(world))
VERB(starts, buf_add_str(&play->got, buf_str(&play->starts)), buf_clear(&play->starts))
VERB(alerts, buf_add_str(&play->got, buf_str(&play->alerts)), buf_clear(&play->alerts))
VERB(forget, buf_clear(&play->starts), buf_clear(&play->alerts))

static struct wall take_time(struct play *play)
{
    return wall_add(aeWallNow(play->world.loop), time_until(play, strsep(&play->rest, " ")));
}

/* "copy JOB TIME": news of another host's success at that time. */
static void do_copy(struct play *play, struct world *world)
{
    struct entry *entry = entry_of(play);
    struct shared shared = {.result = RESULT_OK, .host = "other", .fence = 1};

    shared.trigger = def_get(entry_def(entry), FIELD_AFTER) ? TRIGGER_AFTER : TRIGGER_MANUAL;
    shared.slot = shared.started = shared.finished = take_time(play);
    copies_take(&world->engine, entry, &shared);
}

/* "rerun JOB [SLOT]" */
static void do_rerun(struct play *play, struct world *world)
{
    struct wall slot = play->rest && *play->rest ? take_time(play) : (struct wall){0};

    rerun_troubled(&world->engine, entry_of(play), slot.ms ? RERUN_SLOT : RERUN_LAST_TROUBLE, slot,
                   (struct plan_request){0});
}

VERB(run_for, rerun_one(&world->engine, entry_of(play),
                        &(struct run_options){.slot = take_time(play)}, (struct plan_request){0}))

/* "backfill JOB FROM UNTIL [PARALLEL [failed]]" */
static void do_backfill(struct play *play, struct world *world)
{
    struct saved_replay wanted = {.from = take_time(play)};
    struct error err;

    wanted.until = take_time(play);
    wanted.parallel = play->rest ? (int)strtol(play->rest, NULL, 10) : 1;
    wanted.only_failed = play->rest && strstr(play->rest, "failed");
    ck_assert(backfill_measure(&world->engine, entry_of(play), "job", &wanted, &err));
    ck_assert(backfill_begin(&world->engine, entry_of(play), &wanted));
}

static void do_pause(struct play *play, struct world *world)
{
    bool timed = *play->rest;
    struct wall until = {timed ? aeWallNow(world->loop).ms + duration(play->rest) : 0};

    jobs_pause(
        &world->engine, entry_of(play),
        &(struct pause){aeWallNow(world->loop), until, timed ? "repairs" : NULL, OWNER_ADMIN});
}

/* "window GLOB", or "window GLOB 02:00-04:00". */
static void do_window(struct play *play, struct world *world)
{
    struct wall now = aeWallNow(world->loop);
    struct window window = {.selector = {.owner = WINDOW_ANY_OWNER, .glob = play->job},
                            .pause = {now, .reason = "works"}};

    if (*play->rest) {
        window.pause.from = wall_add(now, time_until(play, strsep(&play->rest, "-")));
        window.pause.until = wall_add(now, time_until(play, play->rest));
    }
    ck_assert(engine_add_window(&world->engine, &window));
}

static void do_unwindow(struct play *play, struct world *world)
{
    WINDOWS_EACH (window, &world->engine.windows) {
        if (window->state != WINDOW_ENDED && strcmp(window->selector.glob, play->job) == 0)
            engine_end_window(&world->engine, window);
    }
}

static void do_zone(struct play *play, struct world *world)
{
    setenv("TZ", play->rest, 1);
    ck_assert(zones_refresh(world->zones));
    if (world->up)
        engine_zones_changed(&world->engine);
}

static void do_state(struct play *play, struct world *world)
{
    struct view view;
    struct wall next;

    engine_view(&world->engine, entry_of(play), &view);
    add_item(&play->got, jobs_state_name(jobs_state(&world->engine, entry_of(play), &view, &next)));
}

static void do_health(struct play *play, struct world *world)
{
    static const char *const severities[] = {"ok", "warning", "critical"};
    const struct entry *entry = registry_find(&world->engine.jobs, play->owner, play->job);

    if (!entry || entry->gone) {
        add_item(&play->got, "absent");
        return;
    }
    struct diagnosis diagnosis = faults_diagnose(&world->engine, entry);
    add_item(&play->got, severities[diagnosis.severity]);
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        if (diagnosis_has(diagnosis, fault))
            add_item(&play->got, fault_name(fault));
    }
}

static void say(void *context, const char *sentence)
{
    buf_printf(context, "%s ", sentence);
}

/* Its stored rows, with `why` as sentences, else as "ok, ok catch-up, missed*3". */
static const char *user_name(void *context, uint32_t owner)
{
    (void)context;
    return owner == OWNER_ADMIN ? "root" : "alice";
}

static void list_rows(struct play *play, const struct why *why)
{
    struct disk *disk = &play->world.disk;
    const struct disk_job *job = disk_find(disk, play->owner, play->job);

    for (size_t i = 0; job && i < job->row_count; i++) {
        const struct row *row = disk_row(disk, job->row_ids[i]);
        if (row->result == RESULT_NONE || row->result == RESULT_CLAIMED)
            continue;
        if (why) {
            why_row(why, play->utc, row, true);
            continue;
        }
        add_item(&play->got, result_name(row->result));
        if (row->count > 1)
            buf_printf(&play->got, "*%" PRId64, row->count);
        if (row->trigger != TRIGGER_SCHEDULE)
            buf_printf(&play->got, " %s", trigger_name(row->trigger));
    }
}

VERB(rows, list_rows(play, NULL))

static void do_slots(struct play *play, struct world *world)
{
    const struct disk_job *job = disk_find(&world->disk, play->owner, play->job);

    for (size_t i = 0; job && i < job->row_count; i++) {
        const struct row *row = disk_row(&world->disk, job->row_ids[i]);
        if (row->result == RESULT_NONE || row->result == RESULT_CLAIMED)
            continue;
        add_item(&play->got, zone_plain(play->utc, wall_floor(row->slot, MINUTE_MS)).text +
                                 strlen("2026-06-0"));
        buf_printf(&play->got, " %s", result_name(row->result));
    }
}

/* What a failure of the job's latest run blocks. */
static void do_blocks(struct play *play, struct world *world)
{
    const struct disk_job *job = disk_find(&world->disk, play->owner, play->job);

    explain_blocked(&play->got, &world->engine, entry_of(play),
                    disk_row(&world->disk, job->row_ids[job->row_count - 1]));
}

static void do_why(struct play *play, struct world *world)
{
    struct why why = {&world->engine, play->job, false, say, user_name, &play->got};

    why_present(&why, entry_of(play));
    list_rows(play, &why);
    if (strstr(play->got.data, play->rest)) {
        buf_clear(&play->got);
        buf_add_str(&play->got, play->rest);
    }
}

enum {
    JOB = 1,     /* the next word names a job */
    SAVED = 2,   /* a commit follows, as it does a user's request */
    EXPECTS = 4, /* the rest of the line is what it must find */
};

#define ROW(name, flags)                                                                           \
    {                                                                                              \
#name, do_##name, flags                                                                    \
    }

static const struct verb {
    const char *name;
    void (*act)(struct play *play, struct world *world);
    int flags;
} verbs[] = {
    ROW(job, JOB | SAVED),
    ROW(add, JOB | SAVED),
    ROW(remove, JOB | SAVED),
    ROW(pause, JOB | SAVED),
    ROW(resume, JOB | SAVED),
    ROW(window, JOB | SAVED),
    ROW(unwindow, JOB | SAVED),
    ROW(run, JOB | SAVED),
    ROW(run_for, JOB | SAVED),
    ROW(rerun, JOB | SAVED),
    ROW(copy, JOB | SAVED),
    ROW(backfill, JOB | SAVED),
    ROW(kill, JOB | SAVED),
    ROW(wait, 0),
    ROW(until, 0),
    ROW(step, 0),
    ROW(set, 0),
    ROW(sleep, 0),
    ROW(stall, 0),
    ROW(start, 0),
    ROW(stop, 0),
    ROW(crash, 0),
    ROW(cut, 0),
    ROW(restart, 0),
    ROW(drain, 0),
    ROW(distrust, SAVED),
    ROW(disk, SAVED),
    ROW(commits, 0),
    ROW(failures, 0),
    ROW(lands, 0),
    ROW(reports, 0),
    ROW(conditions, 0),
    ROW(misfires, 0),
    ROW(timer, 0),
    ROW(triggered, 0),
    ROW(veto, 0),
    ROW(max_runs, 0),
    ROW(quota, 0),
    ROW(defaults, SAVED),
    ROW(zone, SAVED),
    ROW(forget, 0),
    ROW(starts, EXPECTS),
    ROW(alerts, EXPECTS),
    ROW(rows, JOB | EXPECTS),
    ROW(slots, JOB | EXPECTS),
    ROW(blocks, JOB | EXPECTS),
    ROW(state, JOB | EXPECTS),
    ROW(health, JOB | EXPECTS),
    ROW(why, JOB | EXPECTS),
};

static char *take_word(char **line)
{
    char *word = *line + strspn(*line, " "), *end = word + strcspn(word, " ");

    *line = end + (*end != '\0');
    *end = '\0';
    return word;
}

static void play_line(struct play *play, const struct scenario *scenario, char *line)
{
    const char *name = take_word(&line);
    const struct verb *verb = verbs;

    while (strcmp(verb->name, name) != 0)
        ck_assert_msg(++verb < verbs + ARRAY_SIZE(verbs), "unknown verb %s", name);
    if (verb->flags & JOB) {
        char *owner = take_word(&line);
        play->job = strsep(&owner, "@");
        play->owner = owner ? (uint32_t)strtol(owner, NULL, 10) : OWNER_ADMIN;
    }
    play->rest = line;
    buf_clear(&play->got);
    if (verb->flags & EXPECTS && play->world.up)
        commits_flush(&play->world);
    verb->act(play, &play->world);
    if (verb->flags & SAVED && play->world.up)
        commits_flush(&play->world);
    if (verb->flags & EXPECTS)
        ck_assert_msg(strcmp(buf_str(&play->got), line) == 0, "%s: %s: want \"%s\", got \"%.900s\"",
                      scenario->name, name, line, buf_str(&play->got));
}

void script_play(const struct scenario *scenario)
{
    char *copy = mem_strdup(scenario->lines), *rest = copy;
    struct play play = {0};
    struct error err;

    setenv("TZ", "UTC", 1);
    struct zones *zones = zones_new();
    play.utc = zones_get(zones, "Etc/UTC", &err);
    world_init(&play.world, zones, BEGINNING);
    play.world.on_start = on_start;
    play.world.on_alert = on_alert;
    play.world.commits.duration_ms = commit_duration_ms;
    world_start(&play.world);
    for (char *line; (line = strsep(&rest, "|")) && *line;)
        play_line(&play, scenario, line);
    world_destroy(&play.world);
    buf_destroy(&play.starts);
    buf_destroy(&play.alerts);
    buf_destroy(&play.got);
    zones_free(zones);
    free(copy);
}
