#include "ctl/commands/cmd.h"

#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/places.h"

/* Help reads this table, so the dispatcher runs it and it has no handler here. */
const struct cmd cmd_help = {
    .name = "help",
    .usage = "[COMMAND]",
    .summary = "Explain aectl, or one command",
    .example = "aectl help add",
    .most = 1,
    .operand = OPERAND_COMMAND,
};

const struct cmd_entry cmd_table[] = {
    {&cmd_add, "Jobs"},
    {.cmd = &cmd_at},
    {.cmd = &cmd_list},
    {.cmd = &cmd_show},
    {.cmd = &cmd_edit},
    {.cmd = &cmd_export},
    {.cmd = &cmd_delete},
    {.cmd = &cmd_undelete},
    {&cmd_run, "Runs"},
    {.cmd = &cmd_rerun},
    {.cmd = &cmd_backfill},
    {.cmd = &cmd_ps},
    {.cmd = &cmd_top},
    {.cmd = &cmd_pause},
    {.cmd = &cmd_resume},
    {.cmd = &cmd_kill},
    {.cmd = &cmd_wait},
    {.cmd = &cmd_lock},
    {&cmd_history, "What happened"},
    {.cmd = &cmd_logs},
    {.cmd = &cmd_why},
    {.cmd = &cmd_timeline},
    {.cmd = &cmd_pipeline},
    {.cmd = &cmd_watch},
    {.cmd = &cmd_events},
    {&cmd_status, "The daemon"},
    {.cmd = &cmd_ping},
    {.cmd = &cmd_health},
    {.cmd = &cmd_metrics},
    {.cmd = &cmd_user_shares},
    {.cmd = &cmd_reload},
    {.cmd = &cmd_diff},
    {.cmd = &cmd_backup},
    {.cmd = &cmd_notify_test},
    {.cmd = &cmd_cluster_reset},
    {.cmd = &cmd_adopt},
    {.cmd = &cmd_purge},
    {&cmd_next, "With no daemon"},
    {.cmd = &cmd_check},
    {.cmd = &cmd_simulate},
    {.cmd = &cmd_import},
    {.cmd = &cmd_schema},
    {.cmd = &cmd_help},
    {0},
};

/* What other tools call our commands. */
static const struct {
    const char *typed;
    const struct cmd *meant;
} synonyms[] = {
    {"create", &cmd_add},    {"remove", &cmd_delete}, {"del", &cmd_delete},
    {"start", &cmd_run},     {"trigger", &cmd_run},   {"stop", &cmd_kill},
    {"disable", &cmd_pause}, {"enable", &cmd_resume}, {"info", &cmd_show},
    {"jobs", &cmd_list},     {"output", &cmd_logs},   {"validate", &cmd_check},
    {"queue", &cmd_lock},
};

const struct cmd *cmd_find_exactly(const char *name)
{
    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++) {
        const struct cmd *cmd = entry->cmd;
        if (strcmp(cmd->name, name) == 0 || (cmd->alias && strcmp(cmd->alias, name) == 0))
            return cmd;
    }
    return NULL;
}

const struct cmd *cmd_find(const char *name, struct error *err)
{
    const struct cmd *cmd = cmd_find_exactly(name);
    struct suggestion suggestion = {.typed = name};

    if (cmd)
        return cmd;
    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++)
        suggestion_offer(&suggestion, entry->cmd->name);
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (strcmp(synonyms[i].typed, name) == 0)
            suggestion.best = synonyms[i].meant->name;
    }
    suggestion_fail(&suggestion, "command", err);
    return NULL;
}

bool cmd_hand_over(struct ctl *ctl, const struct cmd *cmd, const char *program)
{
    const struct args *args = &ctl->args;
    char **argv = NULL;
    size_t count = 0;

    *ARRAY_PUSH(argv, count) = places_program(program);
    *ARRAY_PUSH(argv, count) = mem_strdup(cmd->name);
    for (size_t i = 0; i < args->given_count; i++) {
        const struct flag *flag = args->given[i].flag;
        *ARRAY_PUSH(argv, count) =
            mem_printf("--%s%s%s", flag->name, flag->value ? "=" : "", args->given[i].value);
    }
    *ARRAY_PUSH(argv, count) = mem_strdup("--");
    for (size_t i = 0; i < args->count; i++)
        *ARRAY_PUSH(argv, count) = mem_strdup(args->words[i]);
    *ARRAY_PUSH(argv, count) = NULL;
    execv(argv[0], argv);
    error_format(&ctl->err, errno, "cannot start %s", argv[0]);
    while (count > 0)
        free(argv[--count]);
    free(argv);
    return false;
}
