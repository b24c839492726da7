#include "ctl/cmd.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"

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
    {.cmd = &cmd_pause},
    {.cmd = &cmd_resume},
    {.cmd = &cmd_kill},
    {&cmd_history, "What happened"},
    {.cmd = &cmd_logs},
    {.cmd = &cmd_why},
    {.cmd = &cmd_timeline},
    {.cmd = &cmd_watch},
    {.cmd = &cmd_events},
    {&cmd_status, "The daemon"},
    {.cmd = &cmd_ping},
    {.cmd = &cmd_health},
    {.cmd = &cmd_metrics},
    {.cmd = &cmd_reload},
    {.cmd = &cmd_diff},
    {.cmd = &cmd_backup},
    {.cmd = &cmd_notify_test},
    {.cmd = &cmd_cluster_reset},
    {&cmd_next, "With no daemon"},
    {.cmd = &cmd_check},
    {.cmd = &cmd_simulate},
    {.cmd = &cmd_import},
    {.cmd = &cmd_schema},
    {.cmd = &cmd_help},
    {0},
};

const struct flag cmd_global_flags[] = {
    {.name = "socket", .value = "PATH", .operand = OPERAND_PATH, .help = "The daemon's socket"},
    {.name = "user", .help = "Talk to your own daemon, not the system's"},
    {.name = "state-dir",
     .value = "DIR",
     .operand = OPERAND_PATH,
     .help = "The state to read while the daemon is down"},
    {.name = "json", .help = "Print JSON"},
    {.name = "help", .letter = 'h', .help = "Print help"},
    {.name = "version", .letter = 'V', .help = "Print the version"},
    {.name = ""},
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
};

static const struct cmd *find_exactly(const char *name)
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
    const struct cmd *cmd = find_exactly(name);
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

static struct flag flag_for_field(enum field_id id)
{
    static const char *const values[] = {
        [TYPE_TEXT] = "TEXT",         [TYPE_INSTANT] = "TIME", [TYPE_NUMBER] = "N",
        [TYPE_DECIMAL] = "NUMBER",    [TYPE_OCTAL] = "OCTAL",  [TYPE_BOOLEAN] = "[BOOL]",
        [TYPE_DURATION] = "DURATION", [TYPE_SIZE] = "SIZE",    [TYPE_CHOICE] = "CHOICE",
    };
    const struct field *field = &fields[id];
    bool is_path = id == FIELD_WORKDIR || id == FIELD_ENV_FILE || id == FIELD_SHELL;
    struct flag flag = {
        .value = is_path             ? "PATH"
                 : id == FIELD_AFTER ? "JOB"
                                     : values[field->type],
        .operand = is_path             ? OPERAND_PATH
                   : id == FIELD_AFTER ? OPERAND_JOB
                                       : OPERAND_TEXT,
        .help = field->help,
        .choices = field->choices,
        .boolean = field->type == TYPE_BOOLEAN,
        .field = id,
    };

    snprintf(flag.name, sizeof(flag.name), "%.31s", field_flag(id).text);
    return flag;
}

struct flag *cmd_flags(const struct cmd *cmd)
{
    struct flag *flags = NULL;
    size_t count = 0;

    for (const struct flag *flag = cmd ? cmd->flags : NULL; flag && flag->name[0]; flag++)
        *ARRAY_PUSH(flags, count) = *flag;
    for (enum field_id id = 1; cmd && (cmd->traits & CMD_JOB_FLAGS) && id < FIELD_COUNT; id++) {
        if (id != FIELD_ARGV)
            *ARRAY_PUSH(flags, count) = flag_for_field(id);
    }
    for (size_t i = 0; i < ARRAY_SIZE(cmd_global_flags); i++)
        *ARRAY_PUSH(flags, count) = cmd_global_flags[i];
    return flags;
}

/* Start again, with the flags of this command. */
static bool parse_as(const struct cmd *cmd, struct cmd_line *line, struct args *args,
                     const char *const *words, size_t count, struct error *err)
{
    args_destroy(args);
    free(line->flags);
    *line = (struct cmd_line){cmd, cmd_flags(cmd)};
    return args_parse(args, line->flags, words, count, err);
}

/* Whether a flag takes a value depends on the command, so a word is the command only if all before
 * it are flags of that command. */
bool cmd_parse(struct cmd_line *line, struct args *args, const char *const *words, size_t count,
               struct error *err)
{
    const struct cmd *likely = NULL;

    for (size_t at = 0; at < count && strcmp(words[at], "--") != 0; at++) {
        const struct cmd *cmd = find_exactly(words[at]);
        if (cmd && parse_as(cmd, line, args, words, at, err) && args->count == 0)
            return args_parse(args, line->flags, words + at + 1, count - at - 1, err);
        likely = likely ? likely : cmd;
    }
    bool ok = parse_as(NULL, line, args, words, count, err);
    if (args->count > 0)
        return cmd_find(args->words[0], err) &&
               error_set(err, "the command must come before \"--\"");
    /* For a wrong flag before the command, that command's flags are the best guesses. */
    if (!ok && likely && !args->lacking && parse_as(likely, line, args, words, count, err))
        return error_set(err, "unexpected argument \"%.60s\"", args->count ? args->words[0] : "");
    return ok;
}

void cmd_configure(struct ctl *ctl)
{
    ctl->json = ctl_flag(ctl, "json");
    ctl->client.endpoint = (struct endpoint){.socket = ctl_flag(ctl, "socket"),
                                             .state_dir = ctl_flag(ctl, "state-dir"),
                                             .user = ctl_flag(ctl, "user")};
}

static bool dispatch(struct ctl *ctl, const struct cmd *cmd)
{
    const struct args *args = &ctl->args;

    cmd_configure(ctl);
    if (ctl_flag(ctl, "version")) {
        console_line(&ctl->console, "aectl %s", PACKAGE_VERSION);
        return true;
    }
    if (ctl_flag(ctl, "help")) {
        cmd_print_help(ctl, cmd);
        return true;
    }
    if (!cmd)
        return ctl_misuse(ctl, "a command is missing, such as list, add, history or why");
    if (args->count < cmd->least)
        return ctl_misuse(ctl, "an argument is missing: aectl %s %.*s", cmd->name,
                          (int)strcspn(cmd->usage, "\n"), cmd->usage);
    if (args->count > cmd->most)
        return ctl_misuse(ctl, "unexpected argument \"%.60s\"", args->words[cmd->most]);
    ctl->client.may_inspect = cmd->traits & CMD_OFFLINE;
    return cmd->run(ctl);
}

int cmd_main(const char *const *words, size_t count)
{
    struct cmd_line line = {0};
    struct ctl ctl;

    if (count > 0 && strcmp(words[0], "complete") == 0)
        return cmd_complete(words + 1, count - 1);
    ctl_init(&ctl, "aectl");
    bool parsed = cmd_parse(&line, &ctl.args, words, count, &ctl.err);
    bool ok = parsed && dispatch(&ctl, line.cmd);
    /* A job that `run` waited for may have exited with the same number, but leaves no message. */
    if (!parsed || (ctl.status == EXIT_USAGE && ctl.err.text[0])) {
        console_note(&ctl.console, "%s", ctl.err.text);
        console_aside(&ctl.console, "Try \"aectl%s%s --help\".", line.cmd ? " " : "",
                      line.cmd ? line.cmd->name : "");
        ctl_fail_quietly(&ctl, EXIT_USAGE);
    }
    int status = ctl_finish(&ctl, ok);
    free(line.flags);
    return status;
}
