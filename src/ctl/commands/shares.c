/* aectl shares: how much of each share a user has taken. */
#include <inttypes.h>
#include <stdio.h>

#include "ctl/commands/cmd.h"
#include "ctl/view/table.h"

static const struct table_column share_columns[] = {
    {"SHARE", COLUMN_LEFT},
    {"USED", COLUMN_RIGHT},
    {"LIMIT", COLUMN_RIGHT},
    {"EACH SECOND", COLUMN_RIGHT},
    {0},
};

static struct phrase amount_text(const struct reply *share, const char *key)
{
    const struct reply *amount = reply_member(share, key);
    const char *unit = reply_member(share, "unit")->text;
    struct phrase text;

    if (amount->type == REPLY_NULL)
        return (struct phrase){"-"};
    if (strcmp(unit, "bytes") == 0)
        return size_rough(amount->number);
    if (strcmp(unit, "ms") == 0)
        return duration_text(amount->number);
    snprintf(text.text, sizeof(text.text), "%" PRId64, amount->number);
    return text;
}

static bool run_shares(struct ctl *ctl)
{
    const struct reply *shares =
        client_call(&ctl->client, COMMAND_SHARES, ctl->args.count > 0 ? ctl->args.words[0] : "");
    struct text_table table = {.style = &ctl->console.style, .columns = share_columns};

    if (!shares || ctl->json)
        return ctl_print_json(ctl, shares);
    REPLY_EACH (share, shares) {
        table_add(&table, COLOUR_NONE, reply_member(share, "share")->text);
        table_add(&table, COLOUR_NONE, amount_text(share, "used").text);
        table_add(&table, COLOUR_NONE, amount_text(share, "limit").text);
        table_add(&table, COLOUR_NONE, amount_text(share, "per_second").text);
    }
    table_print(&table, &ctl->console.out);
    table_destroy(&table);
    return true;
}

const struct cmd cmd_user_shares = {
    .name = "shares",
    .usage = "[USER]",
    .summary = "Show how much of each share a user has taken",
    .details = "Only root may name another user. aecrond(8) explains the shares.",
    .example = "aectl shares alice",
    .most = 1,
    .run = run_shares,
};
