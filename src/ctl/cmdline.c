#include "ctl/cmdline.h"

#include <stdio.h>

#include "base/mem.h"
#include "ctl/common/selector.h"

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

static struct flag flag_for_field(enum field_id id)
{
    static const char *const values[] = {
        [TYPE_TEXT] = "TEXT",         [TYPE_INSTANT] = "TIME", [TYPE_NUMBER] = "N",
        [TYPE_DECIMAL] = "NUMBER",    [TYPE_OCTAL] = "OCTAL",  [TYPE_BOOLEAN] = "[BOOL]",
        [TYPE_DURATION] = "DURATION", [TYPE_SIZE] = "SIZE",    [TYPE_CHOICE] = "CHOICE",
    };
    const struct field *field = &fields[id];
    bool is_path = id == FIELD_WORKDIR || id == FIELD_ENV_FILE || id == FIELD_SHELL ||
                   id == FIELD_SANDBOX_WRITABLE || id == FIELD_SANDBOX_HIDDEN;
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

/* A command may give a name of the selector's flags a meaning of its own. */
static bool has_own_flag(const struct cmd *cmd, const char *name)
{
    for (const struct flag *flag = cmd->flags; flag && flag->name[0]; flag++) {
        if (strcmp(flag->name, name) == 0)
            return true;
    }
    return false;
}

struct flag *cmd_flags(const struct cmd *cmd)
{
    struct flag *flags = NULL;
    size_t count = 0;

    for (const struct flag *flag = cmd ? cmd->flags : NULL; flag && flag->name[0]; flag++)
        *ARRAY_PUSH(flags, count) = *flag;
    for (const struct flag *flag = selector_flags; flag->name[0]; flag++) {
        if (cmd && (cmd->traits & CMD_SELECTS) && !has_own_flag(cmd, flag->name))
            *ARRAY_PUSH(flags, count) = *flag;
    }
    for (enum field_id id = 1; cmd && (cmd->traits & CMD_JOB_FLAGS) && id < FIELD_COUNT; id++) {
        struct flag flag = flag_for_field(id);
        flag.is_refused =
            (cmd->traits & CMD_ONE_SHOT) && (id == FIELD_AT || fields_clash(FIELD_AT, id));
        if (id != FIELD_ARGV)
            *ARRAY_PUSH(flags, count) = flag;
    }
    for (size_t i = 0; i < ARRAY_SIZE(cmd_global_flags); i++)
        *ARRAY_PUSH(flags, count) = cmd_global_flags[i];
    return flags;
}

/* Discard the previous attempt, and parse the words with the flags of `cmd`. */
static bool parse_as(const struct cmd *cmd, struct cmd_line *line, struct args *args,
                     const char *const *words, size_t count, struct error *err)
{
    args_destroy(args);
    free(line->flags);
    line->cmd = cmd;
    line->flags = cmd_flags(cmd);
    return args_parse(args, line->flags, words, count, err);
}

/* Whether a flag takes a value depends on the command, so a word is the command only if all before
 * it are flags of that command. */
bool cmd_parse(struct cmd_line *line, struct args *args, const char *const *words, size_t count,
               struct error *err)
{
    const struct cmd *likely = NULL;

    for (size_t at = 0; at < count && strcmp(words[at], "--") != 0; at++) {
        const struct cmd *cmd = cmd_find_exactly(words[at]);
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
