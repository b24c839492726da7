#include "ctl/dispatch.h"

#include <stdlib.h>

#include "base/mem.h"
#include "ctl/cmdline.h"
#include "ctl/complete.h"
#include "ctl/help.h"

static bool dispatch(struct ctl *ctl, const struct cmd *cmd)
{
    const struct args *args = &ctl->args;

    cmd_configure(ctl);
    if (ctl_flag(ctl, "version")) {
        console_line(&ctl->console, "aectl %s", PACKAGE_VERSION);
        return true;
    }
    if (ctl_flag(ctl, "help")) {
        help_print(ctl, cmd);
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
    return cmd == &cmd_help ? help_run(ctl) : cmd->run(ctl);
}

static bool begin(struct ctl *ctl, struct cmd_line *line, const char *const *words, size_t count,
                  const struct style *style)
{
    ctl_init(ctl, "aectl");
    bool parsed = cmd_parse(line, &ctl->args, words, count, &ctl->err);
    if (!parsed)
        ctl->status = EXIT_USAGE;
    if (style)
        ctl->console.style = *style;
    else if (line->cmd && !(line->cmd->traits & CMD_NO_TABLES))
        console_load_locale(&ctl->console);
    return parsed;
}

static int finish(struct ctl *ctl, struct cmd_line *line, bool ok)
{
    /* `run --wait` passes on the job's exit status, which may equal EXIT_USAGE. Only a real
     * usage error leaves a message. */
    if (ctl->status == EXIT_USAGE && ctl->err.text[0]) {
        console_note(&ctl->console, "%s", ctl->err.text);
        console_aside(&ctl->console, "Try \"aectl%s%s --help\".", line->cmd ? " " : "",
                      line->cmd ? line->cmd->name : "");
        ctl_fail_quietly(ctl, EXIT_USAGE);
    }
    int status = ctl_finish(ctl, ok);
    free(line->flags);
    return status;
}

int dispatch_styled(const char *const *words, size_t count, const struct style *style)
{
    struct cmd_line line = {0};
    struct ctl ctl;
    bool ok = begin(&ctl, &line, words, count, style) && dispatch(&ctl, line.cmd);

    return finish(&ctl, &line, ok);
}

int dispatch_handed_over(const struct cmd *cmd, bool (*run)(struct ctl *ctl), int argc, char **argv)
{
    struct cmd_line line = {0};
    struct cmd here = *cmd;
    struct ctl ctl;

    if (!begin(&ctl, &line, (const char *const *)argv + 1, (size_t)MAX(argc - 1, 0), NULL) ||
        line.cmd != cmd)
        return finish(&ctl, &line,
                      ctl_misuse(&ctl, "only aectl starts this; use: aectl %s", cmd->name));
    here.run = run;
    return finish(&ctl, &line, dispatch(&ctl, &here));
}

int dispatch_main(const char *const *words, size_t count)
{
    if (count > 0 && strcmp(words[0], "complete") == 0)
        return complete_main(words + 1, count - 1);
    return dispatch_styled(words, count, NULL);
}
