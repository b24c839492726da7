/* aectl import. */
#include <pwd.h>
#include <unistd.h>

#include "base/text.h"
#include "config/crontab/timers.h"
#include "config/import.h"
#include "ctl/commands/atd.h"
#include "ctl/commands/cmd.h"
#include "ctl/commands/timers.h"
#include "ctl/common/crontab_owner.h"
#include "ctl/common/inputs.h"
#include "ctl/common/program.h"
#include "ctl/view/tojson.h"

#define PROGRESS_BYTES (256 * KIB)

static bool choose_format(struct ctl *ctl, const char *path, enum file_format *format)
{
    const char *name = ctl_flag(ctl, "format");

    *format = inputs_guess_format(path, FORMAT_CRONTAB);
    if (name && !file_format_find(name, format, &ctl->err))
        return ctl_misuse(ctl, "--format: %s", ctl->err.text);
    return *format != FORMAT_YAML ||
           ctl_misuse(ctl, "%s is YAML already; to add its jobs: aectl add -f %s", path, path);
}

/* A user's crontab does not name its owner, but the imported jobs must still belong to that user
 * and mail their output to that user. */
static bool choose_owner(const char *path, struct jobfile_options *options, struct error *err)
{
    if (options->format == FORMAT_CRONTAB && !crontab_find_owner(path, &options->yaml_owner, err))
        return false;
    if (options->format == FORMAT_CRONTAB && (options->yaml_owner || crontab_is_in_spool(path)))
        options->user = basename(path);
    const struct passwd *caller = getpwuid(geteuid());
    options->owner = options->format == FORMAT_ANACRONTAB ? "root"
                     : caller                             ? caller->pw_name
                                                          : NULL;
    return true;
}

static void show_progress(struct ctl *ctl, const char *step, const char *name,
                          const struct buf *content)
{
    if (content->len > PROGRESS_BYTES)
        console_progress(&ctl->console, "%s %s (%s)", step, name,
                         size_rough((int64_t)content->len).text);
}

static void print_json(struct ctl *ctl, const struct buf *yaml, const struct problems *problems,
                       const size_t *verified)
{
    tojson_print(&ctl->console.out,
                 json_pack("{s:o, s:o, s:o}", "yaml", json_of_bytes(buf_str(yaml), yaml->len),
                           "problems", tojson_problems(problems), "verified",
                           verified ? json_integer((json_int_t)*verified) : json_null()));
}

static bool convert(struct ctl *ctl, const struct jobfile_options *options,
                    const struct buf *content)
{
    struct problems problems = {0};
    struct buf yaml = {0};
    bool verify = ctl_flag(ctl, "verify");
    size_t jobs = 0;

    show_progress(ctl, "Converting", options->path, content);
    bool whole = import_crontab(options, buf_str(content), content->len, &yaml, &problems);
    timers_check(&(struct timer_check){.problems = &problems}, options->path, options->format,
                 buf_str(content));
    inputs_print_problems(&ctl->console, &problems);
    if (verify)
        show_progress(ctl, "Verifying", options->path, content);
    bool same =
        !verify || import_verify(options, buf_str(content), content->len, &yaml, &jobs, &ctl->err);
    if (same && ctl->json)
        print_json(ctl, &yaml, &problems, verify ? &jobs : NULL);
    else if (same)
        buf_add(&ctl->console.out, buf_str(&yaml), yaml.len);
    if (same && verify)
        console_aside(&ctl->console,
                      "Verified %zu job%s: the same times, user, shell, environment and stdin.",
                      jobs, style_plural((int64_t)jobs));
    problems_destroy(&problems);
    buf_destroy(&yaml);
    return same && (whole || error_set(&ctl->err, "the lines with errors were left out"));
}

static bool convert_timers(struct ctl *ctl)
{
    struct timer_import import = {0};
    bool verify = ctl_flag(ctl, "verify"), ok = timers_import(ctl, &import);
    bool whole = inputs_print_problems(&ctl->console, &import.problems);

    if (ok && ctl->json)
        print_json(ctl, &import.yaml, &import.problems, verify ? &import.jobs : NULL);
    else if (ok)
        buf_add(&ctl->console.out, buf_str(&import.yaml), import.yaml.len);
    if (ok && verify && import.jobs > 0)
        console_aside(&ctl->console, "Verified %zu job%s, and %zu slots against systemd-analyze.",
                      import.jobs, style_plural((int64_t)import.jobs), import.slots);
    problems_destroy(&import.problems);
    buf_destroy(&import.yaml);
    return ok && (whole || error_set(&ctl->err, "the timers with errors were left out"));
}

static bool run_import(struct ctl *ctl)
{
    const char *format = ctl_flag(ctl, "format"),
               *path = ctl->args.count ? ctl->args.words[0] : NULL;
    struct jobfile_options options = {.zones = ctl->zones,
                                      .now = ctl->now,
                                      .comments = true,
                                      .seven_fields = true,
                                      .is_program_not_user = program_is_not_user};
    struct buf content = {0};

    if (format ? strcmp(format, "systemd") == 0 : path && text_ends_with(path, ".timer"))
        return convert_timers(ctl);
    if (ctl->args.count > 1)
        return ctl_misuse(ctl, "only timers can be imported several at a time");
    if (format && strcmp(format, "atd") == 0 && ctl_flag(ctl, "verify"))
        return ctl_misuse(ctl, "--verify is for crontabs; atd's scripts are taken as they are");
    if (format && strcmp(format, "atd") == 0)
        return atd_import(ctl, path ? path : ATD_SPOOL);
    if (!path)
        return ctl_misuse(ctl, "name the crontab or timer to import, or - for standard input");
    options.path = inputs_name(path);
    if (!choose_format(ctl, path, &options.format) || !choose_owner(path, &options, &ctl->err))
        return false;
    bool ok = inputs_read(path, JOBFILE_MAX_BYTES, &content, &ctl->err) &&
              convert(ctl, &options, &content);
    buf_destroy(&content);
    return ok;
}

const struct cmd cmd_import = {
    .name = "import",
    .usage = "[--format FORMAT] [--verify] FILE|-\n[--verify] NAME.timer...\n--format systemd "
             "[--verify] [ROOT]\n--format atd [DIR]",
    .summary = "Print a crontab, an anacrontab or systemd timers as YAML",
    .details =
        "With --format atd it moves the pending jobs of atd's spool into the daemon instead.",
    .example = "crontab -l | aectl import --verify - >mine.yaml\naectl import "
               "/etc/cron.d/certbot\naectl import --verify logrotate.timer",
    .flags = CMD_FLAGS(
        {.name = "format",
         .value = "FORMAT",
         .help = "The format, if the path does not show it",
         .choices = (const char *const[]){"crontab", "system-crontab", "anacrontab", "systemd",
                                          "atd", NULL}},
        {.name = "verify", .help = "Read the YAML back, and prove that it means the same"}),
    .most = CMD_ANY,
    .operand = OPERAND_PATH,
    .run = run_import,
};
