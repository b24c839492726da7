/* aectl export. */
#include "base/mem.h"
#include "base/text.h"
#include "config/yaml/writer.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/view/sorted.h"
#include "ctl/view/tojson.h"

/* Another user's jobs are exported under that user's name, as the file's `owner`. Whoever loads the
 * file, they then get that user's rights, names, locks and shares, and none of root's defaults. */
struct exported_jobs {
    struct sorted sorted;
    char *owner; /* NULL for the caller */
};

static bool keep_job(struct exported_jobs *jobs, const char *job, const struct reply *definition,
                     struct error *err)
{
    const char *slash = strchr(job, '/');
    char *owner =
        slash && !text_starts_with(job, "root/") ? mem_copy(job, (size_t)(slash - job)) : NULL;
    bool is_same = owner && jobs->owner ? strcmp(owner, jobs->owner) == 0 : owner == jobs->owner;
    struct draft draft = {0};

    free(jobs->owner);
    jobs->owner = owner;
    if (!is_same && jobs->sorted.count > 0)
        return error_set(err,
                         "a file holds the jobs of one owner; export %s and its owner's other "
                         "jobs separately",
                         job);
    client_definition(definition, &draft);
    const char *def = draft_def(&draft);
    sorted_add(&jobs->sorted, slash ? slash + 1 : job, def, def_size(def));
    draft_destroy(&draft);
    return true;
}

static bool fetch_own_jobs(struct ctl *ctl, struct exported_jobs *jobs)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};
    int64_t others = 0;

    query_add(&pager.query, "DEFINITIONS");
    for (const struct reply *job; (job = pager_next(&pager));) {
        const char *name = reply_member(job, "job")->text;
        if (strchr(name, '/'))
            others++;
        else
            keep_job(jobs, name, reply_member(job, "definition"), &ctl->err);
    }
    if (others > 0)
        console_note(&ctl->console,
                     "left out %lld job%s of other users; to export one, name it as OWNER/NAME",
                     (long long)others, style_plural(others));
    return pager_finish(&pager);
}

static bool fetch_selected_jobs(struct ctl *ctl, struct exported_jobs *jobs)
{
    struct sorted names = {0};
    bool ok = selector_resolve(ctl, &names);

    for (size_t i = 0; ok && i < names.count; i++)
        client_send_simple(&ctl->client, COMMAND_JOB_EXPORT, names.keys[i]);
    for (size_t i = 0; ok && i < names.count; i++) {
        const struct reply *definition = client_receive(&ctl->client);
        ok = definition && keep_job(jobs, names.keys[i], definition, &ctl->err);
    }
    sorted_destroy(&names);
    return ok;
}

static void print_export(struct ctl *ctl, const struct sorted *jobs, const char *owner)
{
    struct buf *out = &ctl->console.out;
    struct job_writer *writer = ctl->json ? NULL : job_writer_new(out, owner, "");
    size_t printed = 0;

    for (size_t i = 0; i < jobs->count; i++) {
        if (writer) {
            job_writer_add(writer, jobs->keys[i], sorted_data(jobs, i));
        } else {
            json_t *job = tojson_definition(jobs->keys[i], sorted_data(jobs, i), false);
            if (owner)
                json_object_set_new(job, "owner", json_of_text(owner));
            tojson_item(out, &printed);
            tojson_add(out, job);
        }
    }
    if (writer)
        job_writer_finish(writer);
    else
        tojson_end(out, printed);
}

static void note_hidden_urls(struct ctl *ctl, const struct exported_jobs *jobs)
{
    for (size_t i = 0; i < jobs->sorted.count; i++) {
        DEF_EACH (item, sorted_data(&jobs->sorted, i)) {
            const struct field *field = &fields[item_field(item)];
            if ((field->flags & FIELD_SECRET) && strcmp(item_value(item), FIELD_HIDDEN) == 0)
                console_note(&ctl->console,
                             "%s of %s is shown only to the job's owner; the file will not load "
                             "until you write it in, or the owner exports the job",
                             field->key, jobs->sorted.keys[i]);
        }
    }
}

static bool run_export(struct ctl *ctl)
{
    struct exported_jobs jobs = {0};
    bool ok = selector_is_empty(ctl) ? fetch_own_jobs(ctl, &jobs) : fetch_selected_jobs(ctl, &jobs);

    sorted_sort(&jobs.sorted);
    for (size_t i = 1; ok && i < jobs.sorted.count; i++) {
        if (strcmp(jobs.sorted.keys[i - 1], jobs.sorted.keys[i]) == 0)
            ok = error_set(&ctl->err,
                           "two of these jobs are called %s, and a file can hold only one",
                           jobs.sorted.keys[i]);
    }
    if (ok) {
        print_export(ctl, &jobs.sorted, jobs.owner);
        note_hidden_urls(ctl, &jobs);
    }
    sorted_destroy(&jobs.sorted);
    free(jobs.owner);
    return ok;
}

const struct cmd cmd_export = {
    .name = "export",
    .usage = "[SELECTOR]",
    .summary = "Print jobs as a YAML file that the daemon can load",
    .details = "With no selector, it prints all your own jobs. Secrets in your own URLs are not "
               "hidden, so keep the output private.",
    .example = "aectl export backup prune >backup.yaml",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_export,
};
