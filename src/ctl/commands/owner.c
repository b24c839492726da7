/* aectl adopt and purge. */
#include "ctl/commands/cmd.h"
#include "ctl/view/tojson.h"

static bool confirm(struct ctl *ctl, const char *key, const char *done)
{
    const char *user = ctl->args.words[0];

    if (ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:[o]}", key, json_of_text(user)));
    else
        console_line(&ctl->console, "%s the jobs and history of %s.", done, user);
    return true;
}

static bool run_adopt(struct ctl *ctl)
{
    return client_call(&ctl->client, COMMAND_OWNER_ADOPT, ctl->args.words[0]) &&
           confirm(ctl, "adopted", "Handed over");
}

const struct cmd cmd_adopt = {
    .name = "adopt",
    .usage = "USER|UID",
    .summary = "Give a renamed account its jobs back",
    .details = "The account that has the old user's uid now gets that user's jobs, with their "
               "secrets and history. If that is another person, use purge.",
    .example = "aectl adopt alice",
    .least = 1,
    .most = 1,
    .run = run_adopt,
};

/* The daemon answers READONLY only once it has found that the account has gone, so no living
 * user's crontab is removed. If the crontab was not the obstacle, the second try names the file. */
static bool run_purge(struct ctl *ctl)
{
    const char *user = ctl->args.words[0];
    bool ok = client_call(&ctl->client, COMMAND_OWNER_PURGE, user) != NULL;

    if (!ok && client_refused_as(&ctl->client, "READONLY")) {
        client_call(&ctl->client, COMMAND_CRONTAB_DEL, user);
        ok = client_call(&ctl->client, COMMAND_OWNER_PURGE, user) != NULL;
    }
    return ok && confirm(ctl, "purged", "Purged");
}

const struct cmd cmd_purge = {
    .name = "purge",
    .usage = "USER|UID",
    .summary = "Erase the jobs and history of a removed account",
    .details = "It stops the user's runs, removes the crontab, and frees the uid for another "
               "account. It cannot be undone.",
    .example = "aectl purge alice",
    .least = 1,
    .most = 1,
    .run = run_purge,
};
