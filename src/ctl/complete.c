#include "ctl/complete.h"

#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/cmdline.h"

#define COMPLETION_TIMEOUT_MS 2000
#define COMPLETION_MAX_JOBS 2000

struct completion {
    struct ctl *ctl;
    const char *lead;  /* stays in front of each candidate, as "--format=" does */
    const char *typed; /* what the user has typed after `lead` */
};

static void offer(const struct completion *completion, const char *word, const char *help)
{
    struct buf *out = &completion->ctl->console.out;

    if (!text_starts_with(word, completion->typed))
        return;
    buf_add_str(out, completion->lead);
    text_escape_line(out, word, strlen(word));
    if (*help)
        buf_add_char(out, '\t');
    text_escape_line(out, help, strlen(help));
    buf_add_char(out, '\n');
}

static void offer_jobs(const struct completion *completion)
{
    struct pager pager = {.client = &completion->ctl->client,
                          .query = query_start(COMMAND_JOB_LIST),
                          .limit = COMPLETION_MAX_JOBS};
    char *glob = mem_printf("%s*", completion->typed);

    pager.client->timeout_ms = COMPLETION_TIMEOUT_MS;
    query_add_option(&pager.query, "MATCH", glob);
    for (const struct reply *job; (job = pager_next(&pager));)
        offer(completion, reply_member(job, "job")->text, reply_member(job, "schedule")->text);
    pager_finish(&pager);
    free(glob);
}

static void offer_operand(const struct completion *completion, enum operand operand)
{
    if (operand == OPERAND_JOB)
        offer_jobs(completion);
    if (operand == OPERAND_PATH)
        console_line(&completion->ctl->console, ":path");
    for (const struct cmd_entry *entry = cmd_table; operand == OPERAND_COMMAND && entry->cmd;
         entry++)
        offer(completion, entry->cmd->name, entry->cmd->summary);
}

static void offer_values(const struct completion *completion, const struct flag *flag)
{
    for (const char *const *choice = flag->choices; choice && *choice; choice++)
        offer(completion, *choice, "");
    offer_operand(completion, flag->operand);
}

static void offer_flags(const struct completion *completion, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name[0]; flag++) {
        if (flag->is_refused)
            continue;
        char *word = mem_printf("--%s=", flag->name);
        size_t size = strlen(word);
        if (text_starts_with(completion->typed, word))
            offer_values(&(struct completion){completion->ctl, word, completion->typed + size},
                         flag);
        word[size - 1] = '\0';
        offer(completion, word, flag->help);
        free(word);
    }
}

int complete_main(const char *const *words, size_t count)
{
    struct cmd_line line = {0};
    struct ctl ctl;
    struct completion completion = {&ctl, "", count ? words[count - 1] : ""};

    ctl_init(&ctl, "aectl");
    cmd_parse(&line, &ctl.args, words, count - (count > 0), &ctl.err);
    cmd_configure(&ctl);
    if (ctl.args.lacking)
        offer_values(&completion, ctl.args.lacking);
    else if (ctl.args.dashes && line.cmd && (line.cmd->traits & CMD_JOB_FLAGS))
        offer_operand(&completion, OPERAND_PATH);
    else if (completion.typed[0] == '-' && !ctl.args.dashes)
        offer_flags(&completion, line.flags);
    else if (ctl.args.count < (line.cmd ? line.cmd->most : 1))
        offer_operand(&completion, line.cmd ? line.cmd->operand : OPERAND_COMMAND);
    int status = ctl_finish(&ctl, true);
    free(line.flags);
    return status;
}
