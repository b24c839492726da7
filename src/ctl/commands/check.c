/* aectl check. */
#include <unistd.h>

#include "base/mem.h"
#include "config/directory.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/inputs.h"
#include "ctl/view/tojson.h"
#include "sys/file.h"
#include "sys/places.h"

#define JOBS_DIRECTORY_NAME "jobs.d"

/* Add the settings and jobs that are installed in `directory`. False if there are none. */
static bool add_installed(struct inputs *inputs, const char *directory)
{
    static const char *const entries[] = {SETTINGS_FILE_NAME, SETTINGS_DIRECTORY_NAME,
                                          JOBS_DIRECTORY_NAME};
    bool found = false;

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        char *path = mem_printf("%s/%s", directory, entries[i]);
        if (inputs_may_exist(inputs, path)) {
            inputs_add(inputs, path);
            found = true;
        }
        free(path);
    }
    return found;
}

static char *default_directory(struct ctl *ctl)
{
    return places_config_directory(geteuid() == 0 && !ctl_flag(ctl, "user"));
}

/* The directory of the settings that go with a file at `destination`; the caller frees it. */
static char *directory_for(struct ctl *ctl, const char *destination)
{
    char *parent = file_parent(destination);
    const char *name = basename(parent);

    if (strcmp(basename(destination), SETTINGS_FILE_NAME) == 0)
        return parent;
    bool is_inside =
        strcmp(name, JOBS_DIRECTORY_NAME) == 0 || strcmp(name, SETTINGS_DIRECTORY_NAME) == 0;
    char *directory = is_inside ? file_parent(parent) : default_directory(ctl);
    free(parent);
    return directory;
}

static void check_together(struct inputs *inputs)
{
    inputs_check_references(inputs);
    inputs_check_programs(inputs);
}

static bool check_paths(struct ctl *ctl, struct inputs *inputs)
{
    char *directory = ctl->args.count ? NULL : default_directory(ctl);
    bool ok = !directory || add_installed(inputs, directory) ||
              error_set(&ctl->err, "%s has no aecrond.yaml and no jobs.d; name the files to check",
                        directory);

    for (size_t i = 0; i < ctl->args.count; i++)
        inputs_add(inputs, ctl->args.words[i]);
    check_together(inputs);
    free(directory);
    return ok;
}

/* A file that the daemon would ignore there must not pass for a good one. */
static void add_candidate(struct inputs *inputs, const char *directory)
{
    const char *destination = inputs->destination;
    enum file_format format = inputs->format;
    bool forced = inputs->forced;

    inputs->forced = false;
    add_installed(inputs, directory);
    if (!forced)
        format = inputs_guess_format(destination, FORMAT_YAML);
    inputs->forced = forced;
    const char *reason = directory_why_ignored(format, basename(destination));
    if (reason)
        problems_add(&inputs->problems, true, destination, 0, 0, "it would be ignored: %s", reason);
    else if (!inputs_has_read(inputs, destination))
        inputs_add(inputs, destination);
}

/* What is wrong with the other files already is left out. Otherwise, of two broken files, neither
 * could be replaced with a good one. */
static bool check_candidate(struct ctl *ctl, struct inputs *inputs, const char *path)
{
    struct inputs before;

    if (ctl->args.count != 1)
        return ctl_misuse(ctl, "--as needs exactly one file to check");
    char *destination = file_absolute(path), *directory = directory_for(ctl, destination);
    inputs_init(&before, ctl);
    before.forced = false;
    add_installed(&before, directory);
    check_together(&before);

    inputs->candidate = ctl->args.words[0];
    inputs->destination = destination;
    add_candidate(inputs, directory);
    check_together(inputs);
    problems_subtract(&inputs->problems, &before.problems, destination);
    inputs->destination = NULL;
    inputs_destroy(&before);
    free(directory);
    free(destination);
    return true;
}

static void print_json(struct ctl *ctl, const struct inputs *inputs)
{
    struct buf *out = &ctl->console.out;
    json_t *ignored = json_array();

    buf_add_str(out, "{\"jobs\": [");
    for (size_t i = 0; i < inputs->count && console_spill(&ctl->console); i++) {
        buf_add_str(out, i ? ",\n  " : "\n  ");
        tojson_add(
            out, tojson_definition(inputs->jobs[i].named, named_def(inputs->jobs[i].named), true));
    }
    for (size_t i = 0; i < inputs->ignored_count; i++)
        json_array_append_new(ignored,
                              json_pack("{s:o, s:s}", "file", json_of_text(inputs->ignored[i].file),
                                        "reason", inputs->ignored[i].reason));
    buf_add_str(out, "],\n \"problems\": ");
    tojson_add(out, tojson_problems(&inputs->problems));
    buf_add_str(out, ",\n \"ignored\": ");
    tojson_add(out, ignored);
    buf_add_str(out, "}\n");
}

static void print_report(struct ctl *ctl, const struct inputs *inputs)
{
    const struct problems *problems = &inputs->problems;

    inputs_print_problems(&ctl->console, problems);
    for (size_t i = 0; i < inputs->ignored_count; i++)
        console_sentence(&ctl->console, "%s: ignored: %s", inputs->ignored[i].file,
                         inputs->ignored[i].reason);
    console_line(&ctl->console, "%zu job%s in %zu file%s: %zu error%s, %zu warning%s.",
                 inputs->count, style_plural((int64_t)inputs->count), inputs->file_count,
                 style_plural((int64_t)inputs->file_count), problems->errors,
                 style_plural((int64_t)problems->errors), problems->warnings,
                 style_plural((int64_t)problems->warnings));
}

static bool run_check(struct ctl *ctl)
{
    const char *destination = ctl_flag(ctl, "as");
    struct inputs inputs;
    bool ok = inputs_init(&inputs, ctl);

    inputs.in_container = ctl_flag(ctl, "container");
    ok = ok &&
         (destination ? check_candidate(ctl, &inputs, destination) : check_paths(ctl, &inputs));
    if (ok) {
        (ctl->json ? print_json : print_report)(ctl, &inputs);
        if (inputs.problems.errors > 0 || (ctl_flag(ctl, "strict") && inputs.problems.warnings > 0))
            ok = ctl_fail_quietly(ctl, EXIT_FAILED);
    }
    inputs_destroy(&inputs);
    return ok;
}

const struct cmd cmd_check = {
    .name = "check",
    .usage =
        "[--strict] [--format FORMAT] [--container] [PATH]...\n[--strict] --as DESTINATION FILE",
    .summary = "Find all errors and likely mistakes in files",
    .details =
        "A path is a file of jobs or settings, a directory, or - for standard input. With none, "
        "it checks the default settings and jobs directory.",
    .example = "aectl check --strict jobs.d\ncrontab -l | aectl check --format crontab -",
    .flags = CMD_FLAGS({.name = "strict", .help = "Fail for warnings too"}, INPUTS_FORMAT_FLAG,
                       {.name = "as",
                        .value = "DESTINATION",
                        .help = "Check the file as if installed there, with the other files"},
                       {.name = "container", .help = "Read crontabs as aecrond --container does"}),
    .most = CMD_ANY,
    .operand = OPERAND_PATH,
    .run = run_check,
};
