/* aectl check. */
#include <unistd.h>

#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/inputs.h"
#include "ctl/view/tojson.h"
#include "sys/places.h"

static bool add_default_places(struct ctl *ctl, struct inputs *inputs)
{
    static const char *const entries[] = {SETTINGS_FILE_NAME, SETTINGS_DIRECTORY_NAME, "jobs.d"};
    char *directory = places_config_directory(geteuid() == 0 && !ctl_flag(ctl, "user"));
    bool found = false;

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        char *path = mem_printf("%s/%s", directory, entries[i]);
        if (access(path, F_OK) == 0 || errno != ENOENT) {
            inputs_add(inputs, path);
            found = true;
        }
        free(path);
    }
    if (!found)
        error_format(&ctl->err, 0, "%s has no aecrond.yaml and no jobs.d; name the files to check",
                     directory);
    free(directory);
    return found;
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
    struct inputs inputs;
    bool ok =
        inputs_init(&inputs, ctl) && (ctl->args.count > 0 || add_default_places(ctl, &inputs));

    for (size_t i = 0; ok && i < ctl->args.count; i++)
        inputs_add(&inputs, ctl->args.words[i]);
    if (ok) {
        inputs_check_references(&inputs);
        inputs_check_programs(&inputs);
        (ctl->json ? print_json : print_report)(ctl, &inputs);
        if (inputs.problems.errors > 0 || (ctl_flag(ctl, "strict") && inputs.problems.warnings > 0))
            ok = ctl_fail_quietly(ctl, EXIT_FAILED);
    }
    inputs_destroy(&inputs);
    return ok;
}

const struct cmd cmd_check = {
    .name = "check",
    .usage = "[--strict] [--format FORMAT] [PATH]...",
    .summary = "Find all errors and likely mistakes in files",
    .details =
        "A path is a file of jobs or settings, a directory, or - for standard input. With none, "
        "it checks the default settings and jobs directory.",
    .example = "aectl check --strict jobs.d\ncrontab -l | aectl check --format crontab -",
    .flags = CMD_FLAGS({.name = "strict", .help = "Fail for warnings too"}, INPUTS_FORMAT_FLAG),
    .most = CMD_ANY,
    .operand = OPERAND_PATH,
    .run = run_check,
};
