#include "daemon/reload/periodic.h"

#include "config/crontab/anacrontab.h"
#include "schedule/calendar.h"
#include "store/history.h"

/* A timestamp is YYYYMMDD. */
#define STAMP_DIGITS 8

void periodic_destroy(struct periodic_set *set)
{
    for (size_t i = 0; i < set->job_count; i++)
        free(set->jobs[i].named);
    for (size_t i = 0; i < set->stamp_count; i++) {
        free(set->stamps[i].job);
        free(set->stamps[i].path);
    }
    free(set->jobs);
    free(set->stamps);
    *set = (struct periodic_set){0};
}

void periodic_add_job(struct periodic_set *set, enum cron_file file, const struct entry *entry)
{
    const char *def = file == CRON_FILE_OURS ? NULL : entry_def(entry);

    if (!def || !other_cron_depends_on_anacron(file, def))
        return;
    unsigned bits = other_cron_periodic(file, def);
    *ARRAY_PUSH(set->jobs, set->job_count) = (struct periodic_job){
        named_def_new(entry_name(entry), def), entry->id, entry->owner, file, bits};
    set->bits |= bits;
}

void periodic_add_stamp(struct periodic_set *set, const struct file_record *answer)
{
    struct buf job = {0};

    if (strspn(answer->data, "0123456789") != STAMP_DIGITS)
        return;
    int digits = (int)strtol(answer->data, NULL, 10);
    struct date date = {digits / 10000, digits / 100 % 100, digits % 100};
    if (date.year < CALENDAR_FIRST_YEAR || date.year > CALENDAR_LAST_YEAR ||
        !calendar_has_date(date))
        return;
    anacrontab_add_name(&job, answer->name);
    *ARRAY_PUSH(set->stamps, set->stamp_count) = (struct anacron_stamp){
        buf_take(&job), mem_printf(ANACRON_SPOOL "/%s", answer->name), calendar_days(date)};
}

static const struct periodic_job *find_job(const struct periodic_set *set, uint32_t id)
{
    for (size_t i = 0; i < set->job_count; i++) {
        if (set->jobs[i].id == id)
            return &set->jobs[i];
    }
    return NULL;
}

/* `job` may be NULL. */
static const struct anacron_stamp *find_stamp(const struct periodic_set *set,
                                              const struct periodic_job *job)
{
    for (size_t i = 0; job && job->file == CRON_FILE_ANACRONTAB && i < set->stamp_count; i++) {
        if (strcmp(set->stamps[i].job, job->named) == 0)
            return &set->stamps[i];
    }
    return NULL;
}

static int64_t day_of(struct engine *engine, struct wall instant)
{
    return floor_div(instant.ms + zone_offset(engine_zone(engine, NULL), instant) * SECOND_MS,
                     DAY_MS);
}

static struct wall end_of_day(struct engine *engine, int64_t day)
{
    return wall_add(zone_instant(engine_zone(engine, NULL), (day + 1) * DAY_MS), -1);
}

/* `at` is 0 if the job has had no slot. */
struct latest_slot {
    enum cron_file file;
    struct wall at;
    enum twin_fate fate;
    bool was_left_to_anacron;
};

static bool take_latest_slot(void *context, const struct row *row, const char *job_name)
{
    struct latest_slot *latest = context;

    (void)job_name;
    if (!trigger_is_scheduled(row->trigger) || row->result == RESULT_CLAIMED)
        return true;
    latest->at = wall_latest(row->slot, row->last_slot);
    latest->fate = other_cron_twin_fate(latest->file, row->reason);
    latest->was_left_to_anacron = other_cron_was_left_to_anacron(row->reason);
    return false;
}

static struct latest_slot find_latest_slot(struct database *database,
                                           const struct periodic_job *job)
{
    struct history_query query = history_everything(database->engine->marks.era);
    struct latest_slot latest = {.file = job->file};

    query.job_id = job->id;
    /* The engine changes the pending entries before and after this, within one turn of the loop. */
    history_forget_pending(database->store);
    history_each(database->store, &query, take_latest_slot, &latest);
    history_forget_pending(database->store);
    return latest;
}

static bool was_due_since(struct engine *engine, const struct periodic_job *job, struct wall since)
{
    struct schedule schedule;
    enum field_id culprit;
    struct error ignored;
    struct job unpacked;
    struct wall slot;

    job_unpack(&unpacked, named_def(job->named));
    return job_schedule(&unpacked, engine->zones, job_seed(engine->seed, job->owner, job->named),
                        &schedule, &culprit, &ignored) &&
           schedule_last(&schedule, since, engine_now(engine), &slot);
}

/* A twin's slot from before aecrond knew either job was cron's, unless anacron had the work. */
static enum twin_fate find_twin_fate(const struct periodic_set *set, struct database *database,
                                     const struct periodic_job *job,
                                     const struct periodic_job *twin)
{
    struct engine *engine = database->engine;
    struct wall last_night = end_of_day(engine, day_of(engine, engine_now(engine)) - 1);
    struct latest_slot latest = find_latest_slot(database, twin);

    if (latest.at.ms)
        return latest.at.ms > last_night.ms ? latest.fate : TWIN_UNDECIDED;
    return !find_stamp(set, job) && !find_latest_slot(database, job).at.ms &&
                   was_due_since(engine, twin, last_night)
               ? TWIN_RAN
               : TWIN_UNDECIDED;
}

struct other_cron_day periodic_today(const struct periodic_set *set, struct database *database,
                                     const struct entry *entry)
{
    const struct periodic_job *job = find_job(set, entry->id);
    const struct anacron_stamp *stamp = find_stamp(set, job);
    struct other_cron_day day = {
        .is_stamped =
            stamp && stamp->day == day_of(database->engine, engine_now(database->engine))};

    for (size_t i = 0; job && i < set->job_count; i++) {
        if (!other_cron_are_twins(job->bits, set->jobs[i].bits))
            continue;
        enum twin_fate fate = find_twin_fate(set, database, job, &set->jobs[i]);
        day.twin = MAX(day.twin, fate);
    }
    return day;
}

void periodic_take_over(const struct periodic_set *set, struct database *database)
{
    struct engine *engine = database->engine;

    for (size_t i = 0; i < set->job_count; i++) {
        const struct periodic_job *job = &set->jobs[i];
        const struct anacron_stamp *stamp = find_stamp(set, job);
        struct entry *entry = stamp ? registry_find(&engine->jobs, job->owner, job->named) : NULL;
        if (!entry || entry->gone)
            continue;
        struct latest_slot latest = find_latest_slot(database, job);
        if (!latest.at.ms || latest.was_left_to_anacron)
            jobs_take_over(engine, entry, end_of_day(engine, stamp->day));
    }
}

void periodic_stamp_run(const struct periodic_set *set, struct engine *engine,
                        struct file_tasks *tasks, const struct event *event)
{
    if (event->row->result != RESULT_RUNNING || !trigger_is_scheduled(event->row->trigger))
        return;
    const struct anacron_stamp *stamp = find_stamp(set, find_job(set, event->entry->id));
    if (!stamp)
        return;
    struct date date = calendar_date(day_of(engine, event->row->slot));
    char *line = mem_printf("%04d%02d%02d\n", date.year, date.month, date.day);
    struct file_task *task = file_task_start(tasks, -1, NULL, NULL);
    file_task_ask(task, &(struct file_record){ASK_TEXT_OPEN, .name = stamp->path});
    file_task_ask(task, &(struct file_record){ASK_TEXT_PAGE, .data = line, .size = strlen(line)});
    file_task_ask(task, &(struct file_record){.kind = ASK_TEXT_CLOSE});
    file_task_end_request(task);
    file_task_abandon(task, NULL);
    free(line);
}
