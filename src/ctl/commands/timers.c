#include "ctl/commands/timers.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/jobfile.h"
#include "config/systemd/convert.h"
#include "config/systemd/search.h"
#include "config/systemd/values.h"
#include "config/yaml/writer.h"
#include "ctl/common/analyze.h"
#include "engine/other_cron.h"
#include "job/unit.h"
#include "sys/timer_stamp.h"

struct timer_importer {
    struct ctl *ctl;
    struct timer_import *result;
    struct unit_search search;
    struct unit_names jobs; /* each as named_def_new() makes it */
};

static bool is_taken(const struct unit_names *jobs, const char *name)
{
    for (size_t i = 0; i < jobs->count; i++) {
        if (strcmp(jobs->items[i], name) == 0)
            return true;
    }
    return false;
}

/* The caller frees the result. It leaves room for a number that tells it from another. */
static char *job_name(const char *timer)
{
    char *name = unit_sibling(timer, "");
    size_t len = MIN(strlen(name), JOB_NAME_MAX - 8);

    name[len - (len > 1 && name[len - 1] == '@')] = '\0';
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            *at = *at == '@' ? '-' : '_';
    }
    return name;
}

static void keep_job(struct timer_importer *importer, const char *path, const char *timer,
                     const char *def)
{
    struct unit_names *jobs = &importer->jobs;

    /* A timer can be enabled under an alias as well as under its name. */
    for (size_t i = 0; i < jobs->count; i++) {
        const char *other = named_def(jobs->items[i]);
        if (strcmp(def_get(other, FIELD_TIMER), def_get(def, FIELD_TIMER)) != 0)
            continue;
        if (!def_equal(other, def))
            problems_add(&importer->result->problems, true, path, 0, 0,
                         "a different timer with the name %s was given before this one", timer);
        return;
    }
    char *stem = job_name(timer), *name = mem_strdup(stem);
    for (int number = 2; is_taken(jobs, name); number++) {
        free(name);
        name = mem_printf("%s-%d", stem, number);
    }
    *ARRAY_PUSH(jobs->items, jobs->count) = named_def_new(name, def);
    free(name);
    free(stem);
}

/* Only a persistent timer has a stamp. The others' last triggers are in systemd's memory. */
static struct wall find_last_trigger(struct timer_importer *importer, const char *name,
                                     const char *path)
{
    bool system = importer->search.system;
    struct wall last = timer_stamp_read(system, name), remembered = {0};
    struct error err;

    if (access(SYSTEMD_BOOTED, F_OK) == 0 && !text_ends_with(name, "@.timer") &&
        !analyze_last_trigger(system, name, &remembered, &err) && !last.ms)
        problems_add(&importer->result->problems, false, path, 0, 0,
                     "the last trigger does not carry over: %s", err.text);
    return wall_latest(last, remembered);
}

/* A timer may start a unit that refuses everyone else, so its work would end at the takeover. */
static void check_refusal(struct timer_importer *importer, const char *name, const char *path)
{
    struct problems ignored = {0};
    struct unitfile unit = {0};
    const struct unit_setting *last = NULL;
    bool refuses = false;

    unit_search_load(&importer->search, name, path, &unit, &ignored);
    for (size_t i = 0; i < unit.count; i++) {
        const struct unit_setting *setting = &unit.settings[i];
        if (setting->section == SECTION_UNIT && strcmp(setting->key, "RefuseManualStart") == 0 &&
            unit_parse_boolean(setting->value, &refuses))
            last = setting;
    }
    if (last && refuses)
        problems_add(&importer->result->problems, false, last->path, last->line, 0,
                     "RefuseManualStart=%s keeps aecron from starting %s; before you stop the "
                     "timer, turn that off with: systemctl edit %s",
                     last->value, name, name);
    unitfile_destroy(&unit);
    problems_destroy(&ignored);
}

/* Whether a job could start the unit `name` once its timer is stopped. False after an error. */
static bool check_unit(struct timer_importer *importer, const char *timer_path, const char *name)
{
    const struct unit_search *search = &importer->search;
    struct problems *problems = &importer->result->problems;
    char *path = unit_search_find(search, name);
    bool is_transient = path && strstr(path, "/systemd/transient/");
    /* Any other search may lack some of the directories that systemd reads. */
    bool sees_all = search->is_this_host && search->system;

    if (is_transient)
        problems_add(problems, true, timer_path, 0, 0,
                     "%s is transient, so systemd deletes it when the timer stops; give its "
                     "command to aectl add",
                     name);
    else if (path && unit_is_masked(path))
        problems_add(problems, false, timer_path, 0, 0,
                     "%s is masked, so each run of the job will be an error", name);
    else if (path)
        check_refusal(importer, name, path);
    else if (sees_all && text_ends_with(name, ".service"))
        problems_add(problems, false, timer_path, 0, 0,
                     "%s is not installed, so each run of the job will be an error", name);
    free(path);
    return !is_transient;
}

static void import_file(struct timer_importer *importer, const char *alias, const char *path)
{
    const struct unit_search *search = &importer->search;
    char *name = unit_search_resolve(search, alias, path);
    struct problems *problems = &importer->result->problems;
    struct unitfile unit = {0};
    struct timer_source timer = {
        .name = name, .path = path, .unit = &unit, .zones = importer->ctl->zones};
    struct draft job = {0};

    if (search->is_this_host)
        timer.last_trigger = find_last_trigger(importer, name, path);
    if (unit_search_load(search, name, path, &unit, problems) &&
        timer_convert(&timer, &job, problems) &&
        check_unit(importer, path, def_get(draft_def(&job), FIELD_UNIT)))
        keep_job(importer, path, name, draft_def(&job));
    draft_destroy(&job);
    unitfile_destroy(&unit);
    free(name);
}

static bool import_name(struct timer_importer *importer, const char *name)
{
    char *path = unit_search_find(&importer->search, name);

    if (!path)
        return error_set(&importer->ctl->err, "there is no timer called %s", name);
    import_file(importer, name, path);
    free(path);
    return true;
}

static bool import_enabled(struct timer_importer *importer, const char *root)
{
    struct ctl *ctl = importer->ctl;

    unit_search_init(&importer->search, strcmp(root, "/") == 0 ? "" : root, !ctl_flag(ctl, "user"));
    struct unit_names names = unit_search_enabled(&importer->search, "*.timer");
    bool ok = names.count > 0 || error_set(&ctl->err, "no timer is enabled under %s", root);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = import_name(importer, names.items[i]);
    unit_names_destroy(&names);
    return ok;
}

static bool is_directory(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool import_operand(struct timer_importer *importer, const char *operand)
{
    struct ctl *ctl = importer->ctl;
    const char *name = basename(operand);

    if (is_directory(operand))
        return import_enabled(importer, operand);
    if (name != operand || access(operand, F_OK) == 0)
        unit_search_init_around(&importer->search, operand);
    else
        unit_search_init(&importer->search, "", !ctl_flag(ctl, "user"));
    char *path = unit_search_follow(&importer->search, mem_strdup(operand));
    bool ok = true;
    if (access(path, F_OK) == 0)
        import_file(importer, name, path);
    else if (name == operand || strchr(name, '@')) /* an instance has its template's file */
        ok = import_name(importer, name);
    else
        ok = error_errno(&ctl->err, "cannot read %s", operand);
    free(path);
    return ok;
}

static bool verify_job(struct timer_importer *importer, const char *named, const char *read_back)
{
    struct ctl *ctl = importer->ctl;

    if (strcmp(named, read_back) != 0 || !def_equal(named_def(named), named_def(read_back)))
        return error_set(&ctl->err, "the YAML of %s does not read back the same", named);
    return analyze_compare(named_def(read_back), ctl->zones, ctl->now, &importer->result->slots,
                           &ctl->err) ||
           error_set(&ctl->err, "cannot verify %s: %s", named, ctl->err.text);
}

static bool verify(struct timer_importer *importer)
{
    const struct buf *yaml = &importer->result->yaml;
    struct jobfile_options options = {.path = "the YAML", .zones = importer->ctl->zones};
    struct jobfile copy;

    jobfile_read(&options, buf_str(yaml), yaml->len, &copy);
    bool ok = (!copy.unusable && copy.count == importer->jobs.count) ||
              error_set(&importer->ctl->err, "the YAML does not read back");
    for (size_t i = 0; ok && i < copy.count; i++)
        ok = verify_job(importer, importer->jobs.items[i], copy.jobs[i].named);
    jobfile_destroy(&copy);
    return ok;
}

/* Among several, a timer that cannot be found is left out like any other that has an error. */
static bool import_operands(struct timer_importer *importer)
{
    struct ctl *ctl = importer->ctl;

    for (size_t i = 0; i < ctl->args.count; i++) {
        if (!is_directory(ctl->args.words[i]) && !text_ends_with(ctl->args.words[i], ".timer"))
            return ctl_misuse(
                ctl,
                "%s: the name of a timer's file says which unit it starts, and must end in .timer",
                ctl->args.words[i]);
    }
    if (ctl->args.count <= 1)
        return import_operand(importer, ctl->args.count ? ctl->args.words[0] : "/");
    for (size_t i = 0; i < ctl->args.count; i++) {
        unit_search_destroy(&importer->search);
        if (!import_operand(importer, ctl->args.words[i]))
            problems_add(&importer->result->problems, true, ctl->args.words[i], 0, 0, "%s",
                         ctl->err.text);
    }
    return true;
}

bool timers_import(struct ctl *ctl, struct timer_import *result)
{
    struct timer_importer importer = {.ctl = ctl, .result = result};
    bool ok = import_operands(&importer);

    result->jobs = importer.jobs.count;
    if (ok && result->jobs > 0) {
        struct job_writer *writer = job_writer_new(&result->yaml, NULL, "");
        for (size_t i = 0; i < result->jobs; i++)
            job_writer_add(writer, importer.jobs.items[i], named_def(importer.jobs.items[i]));
        job_writer_finish(writer);
        ok = !ctl_flag(ctl, "verify") || verify(&importer);
    }
    unit_names_destroy(&importer.jobs);
    unit_search_destroy(&importer.search);
    return ok;
}

int64_t timers_count_enabled(const struct ctl *ctl)
{
    struct unit_search search;

    if (access(SYSTEMD_BOOTED, F_OK) < 0)
        return -1;
    unit_search_init(&search, "", !ctl_flag(ctl, "user"));
    struct unit_names names = unit_search_enabled(&search, "*.timer");
    int64_t count = (int64_t)names.count;
    unit_names_destroy(&names);
    unit_search_destroy(&search);
    return count;
}
