/* The checks of inputs.h that look beyond one file: at other jobs, notifiers and programs. */
#include "base/mem.h"
#include "ctl/common/envfiles.h"
#include "ctl/common/inputs.h"
#include "ctl/common/program.h"
#include "job/cycle.h"

static const char *look_up_definition(void *inputs, const char *name)
{
    const struct input_job *job = inputs_find_job(inputs, NULL, name);

    return job ? named_def(job->named) : NULL;
}

/* The message ends with the names of the jobs in the cycle. Add the position of one member, from
 * another file if there is one. */
static void report_cycle(struct inputs *inputs, const struct input_job *member, const char *message)
{
    char *names = mem_strdup(strrchr(message, ':')), *rest = names;
    const struct input_job *other = member;

    while (rest && other->file == member->file) {
        const struct input_job *job = inputs_find_job(inputs, NULL, strsep(&rest, " "));
        other = job ? job : other;
    }
    problems_add(&inputs->problems, true, member->file, member->line, 0, "%s (%s is at %s:%u)",
                 message, other->named, other->file, other->line);
    free(names);
}

static void check_cycles(struct inputs *inputs)
{
    struct cycle_search *search = cycle_search_new(look_up_definition, inputs);
    const char *member;
    struct error err;

    for (size_t i = 0; i < inputs->count; i++) {
        if (!inputs->jobs[i].owner && def_get(named_def(inputs->jobs[i].named), FIELD_AFTER))
            cycle_search_from(search, inputs->jobs[i].named);
        while (cycle_search_is_busy(search)) {
            const struct input_job *job = cycle_search_step(search, &member, &err)
                                              ? NULL
                                              : inputs_find_job(inputs, NULL, member);
            if (job)
                report_cycle(inputs, job, err.text);
        }
    }
    cycle_search_free(search);
}

static void check_job(struct inputs *inputs, const struct input_job *input)
{
    struct problems *problems = &inputs->problems;
    struct job job;

    job_unpack(&job, named_def(input->named));
    VALUES_EACH (parent, job.after) {
        if (!inputs->has_broken_job && !inputs_find_job(inputs, input->owner, parent))
            problems_add(
                problems, false, input->file, input->line, 0,
                "after: these files have no job \"%s\"; %s does not run until there is one", parent,
                input->named);
    }
    VALUES_EACH (name, job.notify.to) {
        if (inputs->has_settings && !settings_find_notifier(&inputs->settings, name, false, NULL))
            problems_add(problems, false, input->file, input->line, 0,
                         "notify.to: the settings have no notifier \"%s\"", name);
    }
}

void inputs_check_references(struct inputs *inputs)
{
    check_cycles(inputs);
    for (size_t i = 0; i < inputs->count; i++)
        check_job(inputs, &inputs->jobs[i]);
}

void inputs_check_programs(struct inputs *inputs)
{
    struct program_finder finder = {.endpoint = &inputs->ctl->client.endpoint,
                                    .path = getenv("PATH")};
    struct envfile_checker envfiles = {.problems = &inputs->problems};
    struct buf def = {0};
    struct error warning;
    struct job job;

    for (size_t i = 0; i < inputs->count; i++) {
        const struct input_job *input = &inputs->jobs[i];
        /* Root must not open the paths that another user chose. */
        if (input->owner)
            continue;
        def_merge(&def, named_def(input->named),
                  input->in_crontab ? "" : inputs->settings.defaults);
        job_unpack(&job, def.data);
        if (program_is_callers_only(&finder, &job, &warning))
            problems_add(&inputs->problems, false, input->file, input->line, 0, "%s", warning.text);
        envfile_check(&envfiles, &job);
    }
    envfile_checker_destroy(&envfiles);
    program_finder_destroy(&finder);
    buf_destroy(&def);
}
