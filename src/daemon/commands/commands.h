/* commands.h - the handlers, by the file that has them. */
#pragma once

#include "daemon/server/call.h"

/* cmd_connection.c */
handler cmd_ping, cmd_echo, cmd_hello, cmd_client, cmd_quit, cmd_command, cmd_subscribe;

/* cmd_status.c */
handler cmd_info, cmd_status, cmd_health;

/* cmd_admin.c */
handler cmd_reload, cmd_diff, cmd_backup, cmd_cluster_reset, cmd_metrics;

/* cmd_define.c */
handler cmd_job_add, cmd_job_replace, cmd_job_stage, cmd_job_commit, cmd_job_del, cmd_job_undelete,
    cmd_at_add;

/* cmd_list.c */
handler cmd_job_list, cmd_job_show, cmd_job_export, cmd_job_next, cmd_at_list;

/* cmd_control.c */
handler cmd_job_run, cmd_job_pause, cmd_job_resume, cmd_job_kill, cmd_job_notify;

/* cmd_history.c */
handler cmd_history, cmd_events, cmd_run_info, cmd_run_output;

/* cmd_timeline.c */
handler cmd_timeline;

/* cmd_why.c */
handler cmd_job_why;

/* cmd_crontab.c */
handler cmd_crontab_get, cmd_crontab_set, cmd_crontab_del;

/* Drop the check of a table that is under way for the client. */
void cmd_crontab_forget(struct client *client);
