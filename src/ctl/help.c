#include "ctl/help.h"

#include "base/mem.h"
#include "ctl/cmdline.h"
#include "ctl/view/tojson.h"

#define HELP_WIDTH 80
#define COMMAND_COLUMN 15
#define FLAG_COLUMN 28

static size_t help_width(const struct console *console)
{
    return MIN(console->style.width, HELP_WIDTH);
}

static void print_heading(struct console *console, const char *heading)
{
    buf_add_char(&console->out, '\n');
    style_add(&console->out, &console->style, COLOUR_BOLD, heading);
    buf_add_str(&console->out, ":\n");
}

/* Print a term, and its meaning from `column` on. */
static void print_entry(struct console *console, const char *term, const char *meaning,
                        size_t column)
{
    size_t used = 2 + strlen(term);

    buf_printf(&console->out, "  %s%s", term, used + 2 > column ? "\n" : "");
    style_pad(&console->out, used + 2 > column ? column : column - used);
    style_wrap(&console->out, meaning, column, column, help_width(console));
}

static void print_flag(struct console *console, const struct flag *flag)
{
    struct buf term = {0}, meaning = {0};

    if (flag->letter)
        buf_printf(&term, "-%c, ", flag->letter);
    buf_printf(&term, "--%s%s%s", flag->name, flag->value ? " " : "",
               flag->value ? flag->value : "");
    buf_add_str(&meaning, flag->help);
    for (const char *const *choice = flag->choices; choice && *choice; choice++)
        buf_printf(&meaning, "%s%s",
                   choice == flag->choices ? ": "
                   : choice[1]             ? ", "
                                           : " or ",
                   *choice);
    if (flag->field && field_default(flag->field).text[0])
        buf_printf(&meaning, " (%s)", field_default(flag->field).text);
    print_entry(console, term.data, meaning.data, FLAG_COLUMN);
    buf_destroy(&term);
    buf_destroy(&meaning);
}

static void print_flags(struct console *console, const struct cmd *cmd)
{
    struct flag *flags = cmd_flags(cmd);
    const char *shown = "";
    bool global = false;

    for (const struct flag *flag = flags; flag->name[0]; flag++) {
        if (flag->is_refused)
            continue;
        global |= strcmp(flag->name, cmd_global_flags[0].name) == 0;
        const char *heading = global        ? "Options of every command"
                              : flag->field ? "Keys of the job (see aecron.yaml(5))"
                                            : "Options";
        if (strcmp(heading, shown) != 0)
            print_heading(console, shown = heading);
        print_flag(console, flag);
    }
    free(flags);
}

static void print_lines(struct buf *out, const char *first, const char *others, const char *lines)
{
    for (const char *lead = first;; lead = others) {
        int size = (int)strcspn(lines, "\n");
        buf_printf(out, "%s%s%.*s\n", lead, size ? " " : "", size, lines);
        if (!lines[size])
            return;
        lines += size + 1;
    }
}

static void print_command(struct console *console, const struct cmd *cmd)
{
    char *first = mem_printf("Usage: aectl %s", cmd->name);
    char *others = mem_printf("       aectl %s", cmd->name);
    struct buf text = {0};

    print_lines(&console->out, first, others, cmd->usage);
    buf_printf(&text, "%s.", cmd->summary);
    if (cmd->details)
        buf_printf(&text, " %s", cmd->details);
    if (cmd->alias)
        buf_printf(&text, " Also called %s.", cmd->alias);
    buf_add_char(&console->out, '\n');
    style_wrap(&console->out, text.data, 0, 0, help_width(console));
    print_flags(console, cmd);
    print_heading(console, strchr(cmd->example, '\n') ? "Examples" : "Example");
    print_lines(&console->out, " ", " ", cmd->example);
    buf_destroy(&text);
    free(first);
    free(others);
}

static void print_overview(struct console *console)
{
    console_line(console, "Usage: aectl [OPTION]... COMMAND [ARGUMENT]...");
    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++) {
        const struct cmd *cmd = entry->cmd;
        char *term =
            mem_printf("%s%s%s", cmd->name, cmd->alias ? ", " : "", cmd->alias ? cmd->alias : "");
        if (entry->heading)
            print_heading(console, entry->heading);
        print_entry(console, term, cmd->summary, COMMAND_COLUMN);
        free(term);
    }
    print_flags(console, NULL);
    print_heading(console, "Examples");
    print_lines(&console->out, " ", " ",
                "aectl add backup --schedule '30 2 * * *' -- restic backup /srv\n"
                "aectl why backup\n"
                "aectl help add");
}

static json_t *describe(const struct cmd *cmd)
{
    struct flag *flags = cmd_flags(cmd);
    json_t *options = json_array();

    for (const struct flag *flag = flags; flag->name[0]; flag++) {
        if (!flag->is_refused)
            json_array_append_new(options, json_pack("{s:s, s:s?, s:s}", "name", flag->name,
                                                     "value", flag->value, "help", flag->help));
    }
    free(flags);
    return json_pack("{s:s, s:s?, s:s, s:s, s:s, s:o}", "name", cmd->name, "alias", cmd->alias,
                     "usage", cmd->usage, "summary", cmd->summary, "example", cmd->example,
                     "options", options);
}

static json_t *describe_all(void)
{
    json_t *all = json_array();

    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++)
        json_array_append_new(all, describe(entry->cmd));
    return all;
}

void help_print(struct ctl *ctl, const struct cmd *cmd)
{
    if (ctl->json)
        tojson_print(&ctl->console.out, cmd ? describe(cmd) : describe_all());
    else if (cmd)
        print_command(&ctl->console, cmd);
    else
        print_overview(&ctl->console);
}

bool help_run(struct ctl *ctl)
{
    const struct cmd *cmd = NULL;

    if (ctl->args.count > 0 && !(cmd = cmd_find(ctl->args.words[0], &ctl->err)))
        return ctl_misuse(ctl, "%s", ctl->err.text);
    help_print(ctl, cmd);
    return true;
}
