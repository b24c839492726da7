#include "store/tables.h"

/* The checksum takes the columns in the order of these lists. A new column goes just before the
 * checksum, with COLUMN_ADDED. */

static const struct sql_column daemon_columns[] = {
    COLUMN("next_row_id", stored_daemon, state.marks.next_row_id, COLUMN_UNCHECKED),
    COLUMN("next_job_id", stored_daemon, state.marks.next_job_id, 0),
    COLUMN("era", stored_daemon, state.marks.era, 0),
    COLUMN("high_water", stored_daemon, state.marks.high_water, 0),
    COLUMN("alive_at", stored_daemon, state.marks.alive_at, 0),
    COLUMN("rules", stored_daemon, state.marks.rules, 0),
    COLUMN("boot_id", stored_daemon, boot_id, 0),
    COLUMN("stopped", stored_daemon, state.stopped, 0),
    COLUMN("marker", stored_daemon, state.marker, 0),
    COLUMN("seed", stored_daemon, state.seed, 0),
    COLUMN("last_at_number", stored_daemon, state.last_at_number, 0),
    COLUMN("commits", stored_daemon, state.commits, 0),
    COLUMN("last_event", stored_daemon, state.last_event, COLUMN_ADDED),
    CHECKSUM_COLUMN(stored_daemon, intact),
};

static const struct sql_column job_columns[] = {
    COLUMN("id", stored_job, job.id, 0),
    COLUMN("owner", stored_job, job.owner, 0),
    COLUMN("name", stored_job, job.name, 0),
    COLUMN("source", stored_job, job.origin.source, 0),
    COLUMN("line", stored_job, job.origin.line, 0),
    COLUMN("inherits", stored_job, job.origin.inherits, 0),
    COLUMN("cursor", stored_job, job.cursor, 0),
    COLUMN("def", stored_job, def, 0),
    CHECKSUM_COLUMN(stored_job, intact),
};

static const struct sql_column state_columns[] = {
    COLUMN("job", stored_job, state_of, 0),
    COLUMN("cursor", stored_job, job.cursor, 0),
    COLUMN("done", stored_job, job.done, 0),
    COLUMN("gone_at", stored_job, record.gone_at, 0),
    COLUMN("last_run", stored_job, record.last_run, 0),
    COLUMN("last_success", stored_job, record.last_success, 0),
    COLUMN("watched_since", stored_job, record.watched_since, 0),
    COLUMN("recent", stored_job, record.recent, 0),
    COLUMN("last_duration", stored_job, record.last_duration_ms, 0),
    COLUMN("failures", stored_job, record.failures, 0),
    COLUMN("alerted", stored_job, record.alerted, 0),
    COLUMN("succeeded_tick", stored_job, record.ended_tick, 0),
    COLUMN("triggered_tick", stored_job, record.triggered_tick, 0),
    COLUMN("paused_at", stored_job, record.paused_at, 0),
    COLUMN("paused_until", stored_job, record.paused_until, 0),
    COLUMN("pause_reason", stored_job, record.pause_reason, 0),
    COLUMN("longest_success", stored_job, record.longest_success_ms, COLUMN_ADDED),
    COLUMN("paused_by_admin", stored_job, record.paused_by_admin, COLUMN_ADDED),
    COLUMN("paused_by", stored_job, record.paused_by, COLUMN_ADDED),
    COLUMN("resumed_tick", stored_job, record.resumed_tick, COLUMN_ADDED),
    COLUMN("boot_from", stored_job, record.relative.boot_from.ms, COLUMN_ADDED),
    COLUMN("repeat_from", stored_job, record.relative.repeat_from, COLUMN_ADDED),
    COLUMN("variables_id", stored_job, record.variables_id, COLUMN_ADDED),
    COLUMN("has_had_variables", stored_job, record.has_had_variables, COLUMN_ADDED),
    COLUMN("former_parents", stored_job, record.former_parents, COLUMN_ADDED),
    CHECKSUM_COLUMN(stored_job, state_intact),
};

static const struct sql_column window_columns[] = {
    COLUMN("owner", stored_window, window.selector.owner, 0),
    COLUMN("pattern", stored_window, window.selector.glob, 0),
    COLUMN("tag", stored_window, window.selector.tag, 0),
    COLUMN("lock", stored_window, window.selector.lock, 0),
    COLUMN("begins", stored_window, window.pause.from, 0),
    COLUMN("ends", stored_window, window.pause.until, 0),
    COLUMN("reason", stored_window, window.pause.reason, 0),
    COLUMN("set_by", stored_window, window.pause.set_by, 0),
    COLUMN("state", stored_window, window.state, 0),
    COLUMN("opened_tick", stored_window, window.opened_tick, 0),
    CHECKSUM_COLUMN(stored_window, intact),
};

static const struct sql_column slot_end_columns[] = {
    COLUMN("owner", stored_slot_end, end.owner, 0),
    COLUMN("name", stored_slot_end, end.name, 0),
    COLUMN("slot", stored_slot_end, end.slot, 0),
    COLUMN("last_slot", stored_slot_end, end.last_slot, 0),
    COLUMN("count", stored_slot_end, end.count, 0),
    COLUMN("result", stored_slot_end, end.result, 0),
    COLUMN("reason", stored_slot_end, end.reason, 0),
    COLUMN("tick", stored_slot_end, end.tick, 0),
    COLUMN("asked", stored_slot_end, end.asked, 0),
    COLUMN("in_order", stored_slot_end, end.in_order, 0),
    COLUMN("in_doubt", stored_slot_end, end.in_doubt, 0),
    CHECKSUM_COLUMN(stored_slot_end, intact),
};

static const struct sql_column replay_columns[] = {
    COLUMN("id", stored_replay, replay.id, 0),
    COLUMN("owner", stored_replay, replay.owner, 0),
    COLUMN("job", stored_replay, replay.job_id, 0),
    COLUMN("caller", stored_replay, replay.caller, 0),
    COLUMN("name", stored_replay, replay.name, 0),
    COLUMN("state", stored_replay, replay.state, 0),
    COLUMN("begins", stored_replay, replay.from, 0),
    COLUMN("ends", stored_replay, replay.until, 0),
    COLUMN("reached", stored_replay, replay.reached, 0),
    COLUMN("only_failed", stored_replay, replay.only_failed, 0),
    COLUMN("overrides_pause", stored_replay, replay.overrides_pause, 0),
    COLUMN("parallel", stored_replay, replay.parallel, 0),
    COLUMN("total", stored_replay, replay.total, 0),
    COLUMN("succeeded", stored_replay, replay.succeeded, 0),
    COLUMN("failed", stored_replay, replay.failed, 0),
    COLUMN("passed_over", stored_replay, replay.passed_over, 0),
    COLUMN("busy_lanes", stored_replay, replay.busy_lanes, 0),
    COLUMN("failing_lanes", stored_replay, replay.failing_lanes, 0),
    COLUMN("env", stored_replay, env, 0),
    CHECKSUM_COLUMN(stored_replay, intact),
};

static const struct sql_column source_columns[] = {
    COLUMN("id", stored_source, source.id, 0),
    COLUMN("path", stored_source, source.path, 0),
    COLUMN("format", stored_source, source.format, 0),
    COLUMN("owner", stored_source, source.owner, 0),
    COLUMN("hash", stored_source, source.hash, 0),
    COLUMN("errors", stored_source, source.errors, 0),
    CHECKSUM_COLUMN(stored_source, intact),
};

static const struct sql_column lock_columns[] = {
    COLUMN("owner", stored_capacity, capacity.owner, 0),
    COLUMN("name", stored_capacity, capacity.name, 0),
    COLUMN("capacity", stored_capacity, capacity.runs, 0),
    CHECKSUM_COLUMN(stored_capacity, intact),
};

static const struct sql_column owner_columns[] = {
    COLUMN("uid", stored_owner, uid, 0),
    COLUMN("name", stored_owner, name, 0),
    COLUMN("is_bound", stored_owner, is_bound, 0),
};

static const struct sql_column settings_columns[] = {
    COLUMN("path", stored_settings, path, 0),
    COLUMN("content", stored_settings, content, 0),
};

/* Of both `runs` and `latest_runs`. */
static const struct sql_column run_columns[] = {
    COLUMN("id", stored_run, row.id, COLUMN_FIXED),
    COLUMN("job", stored_run, row.job_id, COLUMN_FIXED),
    COLUMN("owner", stored_run, row.owner, COLUMN_FIXED),
    COLUMN("era", stored_run, row.era, COLUMN_FIXED),
    COLUMN("slot", stored_run, row.slot, COLUMN_FIXED),
    COLUMN("last_slot", stored_run, row.last_slot, 0),
    COLUMN("count", stored_run, row.count, 0),
    COLUMN("trigger", stored_run, row.trigger, 0),
    COLUMN("attempt", stored_run, row.attempt, 0),
    COLUMN("result", stored_run, row.result, 0),
    COLUMN("retry_id", stored_run, row.retry_id, 0),
    COLUMN("due", stored_run, row.due, 0),
    COLUMN("started", stored_run, row.started, 0),
    COLUMN("finished", stored_run, row.finished, 0),
    COLUMN("exit_code", stored_run, row.exit_code, 0),
    COLUMN("signal", stored_run, row.signal, 0),
    COLUMN("duration", stored_run, row.duration_ms, 0),
    COLUMN("cpu", stored_run, row.cpu_ms, 0),
    COLUMN("max_rss", stored_run, row.max_rss_kb, 0),
    COLUMN("output_bytes", stored_run, row.output_bytes, 0),
    COLUMN("dropped_bytes", stored_run, row.dropped_bytes, 0),
    COLUMN("reason", stored_run, row.reason, 0),
    COLUMN("fence", stored_run, row.fence, 0),
    COLUMN("earlier_attempts", stored_run, row.earlier_attempts, COLUMN_FIXED),
    COLUMN("asked", stored_run, row.asked, COLUMN_FIXED),
    COLUMN("caller", stored_run, row.caller, COLUMN_FIXED),
    COLUMN("replay", stored_run, row.replay, COLUMN_FIXED),
    COLUMN("lane", stored_run, row.lane, COLUMN_FIXED),
    COLUMN("is_claimed", stored_run, row.is_claimed, 0),
    COLUMN("is_open", stored_run, is_open, 0),
    COLUMN("is_trouble", stored_run, is_trouble, 0),
    COLUMN("variables_bytes", stored_run, row.variables_bytes, 0),
};

static const struct sql_column variables_columns[] = {
    COLUMN("id", stored_variables, id, 0),
    COLUMN("text", stored_variables, text, 0),
    CHECKSUM_COLUMN(stored_variables, intact),
};

static const struct sql_column output_columns[] = {
    COLUMN("id", stored_piece, id, 0),
    COLUMN("position", stored_piece, position, 0),
    COLUMN("data", stored_piece, data, 0),
};

static const struct sql_column event_columns[] = {
    COLUMN("time", stored_event, time, 0),
    COLUMN("kind", stored_event, kind, 0),
    COLUMN("text", stored_event, text, 0),
    COLUMN("actor", stored_event, actor, 0),
};

static const struct sql_column outbox_columns[] = {
    COLUMN("id", stored_notification, notification.id, 0),
    COLUMN("owner", stored_notification, notification.owner, 0),
    COLUMN("job", stored_notification, notification.job, 0),
    COLUMN("label", stored_notification, notification.label, 0),
    COLUMN("channel", stored_notification, notification.channel, 0),
    COLUMN("created", stored_notification, notification.created, 0),
    COLUMN("def", stored_notification, def, 0),
    COLUMN("input", stored_notification, input, 0),
    CHECKSUM_COLUMN(stored_notification, intact),
};

const struct sql_table daemon_table = {COLUMNS(daemon_columns)};
const struct sql_table jobs_table = {COLUMNS(job_columns)};
const struct sql_table states_table = {COLUMNS(state_columns)};
const struct sql_table windows_table = {COLUMNS(window_columns)};
const struct sql_table locks_table = {COLUMNS(lock_columns)};
const struct sql_table slot_ends_table = {COLUMNS(slot_end_columns)};
const struct sql_table replays_table = {COLUMNS(replay_columns)};
const struct sql_table sources_table = {COLUMNS(source_columns)};
const struct sql_table owners_table = {COLUMNS(owner_columns)};
const struct sql_table settings_table = {COLUMNS(settings_columns)};
const struct sql_table runs_table = {COLUMNS(run_columns)};
const struct sql_table variables_table = {COLUMNS(variables_columns)};
const struct sql_table output_table = {COLUMNS(output_columns)};
const struct sql_table events_table = {COLUMNS(event_columns)};
const struct sql_table outbox_table = {COLUMNS(outbox_columns)};

/* A job has a state once it has a final row, or an open one that has moved its cursor. Without that
 * state the job would go back to a cursor from before it ever ran. */
#define MOVED_CURSOR "result != ?1 AND is_scheduled(trigger)"

static const struct sql_column lost_state_column[] = {
    COLUMN("CASE WHEN job ISNULL THEN id IN (SELECT job FROM usage) OR id IN"
           " (SELECT job FROM runs INDEXED BY open_runs WHERE is_open AND " MOVED_CURSOR
           " UNION SELECT job FROM latest_runs WHERE NOT is_open OR " MOVED_CURSOR ") END",
           stored_job, state_is_lost, 0),
};
static const struct sql_table lost_state = {COLUMNS(lost_state_column)};
static const struct sql_table joined_states = {COLUMNS(state_columns), "states.", &lost_state};
const struct sql_table jobs_with_states = {COLUMNS(job_columns), "jobs.", &joined_states};

static const struct sql_column job_name_column[] = {
    COLUMN("(SELECT name FROM jobs WHERE jobs.id = job)", stored_run, job_name, 0),
};
static const struct sql_table job_name = {COLUMNS(job_name_column)};
const struct sql_table runs_with_names = {COLUMNS(run_columns), .joined = &job_name};

static const struct sql_column short_output_column[] = {COLUMN("output", stored_run, output, 0)};
static const struct sql_table short_output = {COLUMNS(short_output_column)};
const struct sql_table runs_with_output = {COLUMNS(run_columns), .joined = &short_output};

static const struct sql_column event_id_column[] = {COLUMN("id", stored_event, id, 0)};
const struct sql_table events_with_ids = {COLUMNS(event_id_column), .joined = &events_table};
