/* aectl add and at. */
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/each.h"
#include "ctl/common/inputs.h"
#include "ctl/common/jobflags.h"
#include "ctl/common/jobview.h"
#include "ctl/common/oneshot.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"
#include "job/check.h"
#include "schedule/timespec.h"

static bool send_job(struct ctl *ctl, const char *name, const char *def)
{
    bool replace = ctl_flag(ctl, "replace");
    struct ctl_request query = query_start(replace ? COMMAND_JOB_REPLACE : COMMAND_JOB_ADD);

    query_add(&query, name);
    query_add_definition(&query, def);
    client_send(&ctl->client, &query);
    client_send_simple(&ctl->client, COMMAND_JOB_SHOW, name);
    if (!client_receive(&ctl->client))
        return false;
    /* The job was added, even if it has already run and been deleted. */
    if (!jobview_announce(ctl, replace ? "Saved" : "Added", client_receive(&ctl->client)))
        console_note(&ctl->console, "added %s, but cannot show it: %s", name, ctl->err.text);
    return true;
}

static bool add_one(struct ctl *ctl)
{
    const struct args *args = &ctl->args;
    struct draft given = {0}, fixed = {0};

    if (args->before_dashes == 0)
        return ctl_misuse(ctl,
                          "the job needs a name: aectl add NAME [--KEY VALUE]... -- COMMAND...");
    if (args->before_dashes > 1 && ctl_flag(ctl, "user") && args->dashes)
        return ctl_misuse(ctl,
                          "--user takes no value; to run the job as another user, write --as USER");
    if (args->before_dashes > 1)
        return ctl_misuse(ctl,
                          "unexpected argument \"%.60s\"; put \"--\" before the command, and "
                          "quotes around a value with spaces",
                          args->words[1]);
    if (args->count == 1 && !ctl_flag(ctl, "command") && !ctl_flag(ctl, "unit"))
        return ctl_misuse(ctl, "the job needs a command, after \"--\"");
    const char *name = args->words[0], *slash = strchr(name, '/');
    bool ok = jobflags_read(ctl, &given) && jobflags_start_beside_program(&given, &ctl->err) &&
              jobflags_prepare(ctl, slash ? slash + 1 : name, draft_def(&given), &fixed) &&
              send_job(ctl, name, draft_def(&fixed));
    draft_destroy(&given);
    draft_destroy(&fixed);
    return ok;
}

/* What the daemon calls the job. The caller frees it. */
static char *full_name(const struct input_job *job)
{
    return job->owner ? mem_printf("%s/%s", job->owner, job->named) : mem_strdup(job->named);
}

/* Stage the jobs in the daemon. Each refusal is printed with its file and line before any job is
 * added. */
static bool stage(struct ctl *ctl, const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct ctl_request query = query_start(COMMAND_JOB_STAGE);
        char *name = full_name(&inputs->jobs[i]);
        query_add(&query, name);
        free(name);
        query_add_definition(&query, named_def(inputs->jobs[i].named));
        client_send(&ctl->client, &query);
    }
    for (const struct input_job *job = inputs->jobs; job < inputs->jobs + inputs->count; job++) {
        if (client_receive(&ctl->client))
            continue;
        if (ctl->client.failure != CLIENT_REFUSED || client_refused_as(&ctl->client, "LIMIT"))
            return false;
        console_aside(&ctl->console, "%s:%u: error: %s", job->file, job->line, ctl->err.text);
        ctl->status = EXIT_FAILED;
    }
    return !ctl->status || error_set(&ctl->err, "no job was added");
}

static void warn_about_parents(struct ctl *ctl, const struct inputs *inputs)
{
    for (const struct input_job *job = inputs->jobs; job < inputs->jobs + inputs->count; job++) {
        if (!def_get(named_def(job->named), FIELD_AFTER))
            continue;
        char *name = full_name(job);
        jobview_warn(ctl, client_call(&ctl->client, COMMAND_JOB_SHOW, name));
        free(name);
    }
}

static bool commit(struct ctl *ctl, const struct inputs *inputs)
{
    if (!client_call(&ctl->client, COMMAND_JOB_COMMIT, ctl_flag(ctl, "replace") ? "REPLACE" : NULL))
        return false;
    warn_about_parents(ctl, inputs);
    if (!ctl->json) {
        console_line(&ctl->console, "Added %zu job%s.", inputs->count,
                     style_plural((int64_t)inputs->count));
        return true;
    }
    json_t *names = json_array();
    for (size_t i = 0; i < inputs->count; i++) {
        char *name = full_name(&inputs->jobs[i]);
        json_array_append_new(names, json_of_text(name));
        free(name);
    }
    tojson_print(&ctl->console.out, json_pack("{s:o}", "added", names));
    return true;
}

static bool add_files(struct ctl *ctl)
{
    const struct args *args = &ctl->args;
    struct inputs inputs;
    bool ok = inputs_init(&inputs, ctl);

    for (size_t i = 0; ok && i < args->given_count; i++) {
        if (args->given[i].flag->field || args->count > 0)
            ok = ctl_misuse(ctl, "with --file, the names, keys and commands come from the file");
        else if (strcmp(args->given[i].flag->name, "file") == 0)
            inputs_add(&inputs, args->given[i].value);
    }
    if (ok)
        inputs_check_programs(&inputs);
    ok = ok &&
         (inputs_print_problems(&ctl->console, &inputs.problems) ||
          error_set(&ctl->err, "no job was added")) &&
         (inputs.count > 0 ||
          error_set(&ctl->err, "%s has no jobs", inputs_name(ctl_flag(ctl, "file")))) &&
         stage(ctl, &inputs) && commit(ctl, &inputs);
    inputs_destroy(&inputs);
    return ok;
}

static bool run_add(struct ctl *ctl)
{
    return ctl_flag(ctl, "file") ? add_files(ctl) : add_one(ctl);
}

const struct cmd cmd_add = {
    .name = "add",
    .usage = "NAME [--KEY VALUE]... -- COMMAND...\n-f FILE",
    .summary = "Add a job, or the jobs of a file",
    .details = "It needs one of --schedule, --every, --at and --after. A command of several words "
               "runs with no shell; one word is a line for the shell.",
    .example = "aectl add backup --schedule '30 2 * * *' --timeout 2h -- restic backup /srv\n"
               "aectl add poll --every 15s -- 'curl -fsS localhost/poll >>poll.log'\n"
               "aectl add -f jobs.yaml --replace",
    .flags = CMD_FLAGS({.name = "file",
                        .letter = 'f',
                        .value = "FILE",
                        .operand = OPERAND_PATH,
                        .help = "Add all the jobs of this file, or none; - is standard input"},
                       {.name = "replace", .help = "Overwrite a job that was added before"}),
    .most = CMD_ANY,
    .traits = CMD_JOB_FLAGS | CMD_NO_TABLES,
    .run = run_add,
};

static bool read_spec(struct ctl *ctl, const struct zone *zone, struct wall *at)
{
    char *spec = args_join(&ctl->args, ctl->args.before_dashes);
    bool ok = timespec_parse_future(spec, zone, ctl->now, at, &ctl->err);

    if (!ok && !ctl->args.dashes && ctl->args.count > 1)
        error_format(&ctl->err, 0, "%s (a command goes after \"--\")", ctl->err.text);
    free(spec);
    return ok;
}

static json_t *json_of_oneshot(int64_t number, const struct zone *zone, struct wall at)
{
    return json_pack("{s:o, s:I, s:s}", "name", json_sprintf(AT_PREFIX "%lld", (long long)number),
                     "number", (json_int_t)number, "next", zone_rfc3339(zone, at).text);
}

static bool submit(struct ctl *ctl, const char *def, const struct zone *zone, struct wall at)
{
    int64_t number;

    if (!oneshot_submit(ctl, "", def, &number))
        return false;
    if (ctl->json)
        tojson_print(&ctl->console.out, json_of_oneshot(number, zone, at));
    else
        console_line(&ctl->console, "Added " AT_PREFIX "%lld: once, on %s (%s)", (long long)number,
                     times_full(zone, at).text,
                     times_relative(wall_latest(at, ctl->now), ctl->now).text);
    return true;
}

/* Submit a job for each line of --each. The command in `def` only let it pass the checks. */
static bool submit_each(struct ctl *ctl, const char *def, const struct zone *zone, struct wall at)
{
    struct draft keys = {0};
    size_t printed = 0;

    DEF_EACH (item, def) {
        if (item_field(item) != FIELD_COMMAND)
            draft_put(&keys, item_field(item), item_value(item));
    }
    const struct reply *numbers = each_submit(ctl, ctl_flag(ctl, "each"), draft_def(&keys));
    draft_destroy(&keys);
    if (!numbers)
        return false;
    if (!ctl->json) {
        console_line(
            &ctl->console, "Added %zu job%s, " AT_PREFIX "%lld to " AT_PREFIX "%lld: once, on %s",
            numbers->count, style_plural((int64_t)numbers->count),
            (long long)reply_item(numbers, 0)->number,
            (long long)reply_item(numbers, numbers->count - 1)->number, times_full(zone, at).text);
        return true;
    }
    REPLY_EACH (number, numbers) {
        tojson_item(&ctl->console.out, &printed);
        tojson_add(&ctl->console.out, json_of_oneshot(number->number, zone, at));
    }
    tojson_end(&ctl->console.out, printed);
    return true;
}

/* A parent may have run and gone, so the daemon takes any name. Catch a slip while the user is
 * here. */
static bool check_parents(struct ctl *ctl, const char *def)
{
    struct job job;

    job_unpack(&job, def);
    VALUES_EACH (parent, job.after)
        client_send_simple(&ctl->client, COMMAND_JOB_PROGRESS, parent);
    for (size_t i = 0; i < job.after.count; i++) {
        if (!client_receive(&ctl->client))
            return false;
    }
    return true;
}

/* The flags override the defaults that at(1) would give the job. */
static bool add_oneshot(struct ctl *ctl, struct draft *given, struct draft *base)
{
    const char *zone_flag = ctl_flag(ctl, "timezone"), *queue = ctl_flag(ctl, "queue");
    const struct zone *zone = zones_get(ctl->zones, zone_flag, &ctl->err);
    struct oneshot oneshot = {.mail =
                                  ctl_flag(ctl, "mail") ? ONESHOT_MAIL_ALWAYS : ONESHOT_MAIL_NEVER};
    struct buf merged = {0};

    oneshot.queue = queue ? queue[0] : 'a';
    if (!zone || !read_spec(ctl, zone, &oneshot.at) || !oneshot_describe(ctl, &oneshot, base) ||
        !oneshot_capture(base, &ctl->err))
        return false;
    bool each = ctl_flag(ctl, "each");
    bool has_command = draft_has(given, FIELD_COMMAND) || draft_has(given, FIELD_ARGV) ||
                       draft_has(given, FIELD_UNIT);
    if (each && has_command)
        return ctl_misuse(ctl, "with --each, each line of the file is a whole command");
    if (!has_command && !(each ? oneshot_script(base, &(struct buf){0}, &ctl->err)
                               : oneshot_read_script(ctl, NULL, base)))
        return false;
    /* A definition with --after would inherit no other trigger. */
    draft_put(given, FIELD_AT, def_get(draft_def(base), FIELD_AT));
    def_merge(&merged, draft_def(given), draft_def(base));
    bool ok = jobflags_prepare(ctl, "at", merged.data, given) && check_parents(ctl, merged.data) &&
              (each ? submit_each : submit)(ctl, draft_def(given), zone, oneshot.at);
    buf_destroy(&merged);
    return ok;
}

static bool run_at(struct ctl *ctl)
{
    struct draft given = {0}, base = {0};

    if (ctl->args.before_dashes == 0)
        return ctl_misuse(ctl, "the time is missing: aectl at SPEC [-- COMMAND...]");
    for (size_t i = 0; i < ctl->args.given_count; i++) {
        const struct flag *flag = ctl->args.given[i].flag;
        if (flag->is_refused)
            return ctl_misuse(ctl, "--%s is for \"aectl add\"; here the time is the argument",
                              flag->name);
    }
    bool ok = jobflags_read(ctl, &given) && add_oneshot(ctl, &given, &base);
    draft_destroy(&given);
    draft_destroy(&base);
    return ok;
}

const struct cmd cmd_at = {
    .name = "at",
    .usage = "SPEC [--KEY VALUE]... [-- COMMAND...]\nSPEC [--KEY VALUE]... --each FILE",
    .summary = "Run a command once, with your directory and environment",
    .details = "With no command, a script is read from standard input. The job is deleted when it "
               "has succeeded, or three days after it has failed; its history stays.",
    .example = "aectl at 17:30 -- make release\n"
               "aectl at in 20 minutes --timeout 1h -- ./migrate\n"
               "aectl at now --lock encode --each commands.txt\n"
               "aectl at now --after at-41 -- ./upload",
    .flags =
        CMD_FLAGS({.name = "mail", .letter = 'm', .help = "Mail you the result and the output"},
                  {.name = "each",
                   .value = "FILE",
                   .operand = OPERAND_PATH,
                   .help = "Add a job for each line of this file, or none; - is standard input"}),
    .least = 1,
    .most = CMD_ANY,
    .traits = CMD_JOB_FLAGS | CMD_ONE_SHOT | CMD_NO_TABLES,
    .run = run_at,
};
