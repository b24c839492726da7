#include <stdio.h>

#include "config/import.h"
#include "config/yaml/writer.h"
#include "helpers.h"
#include "sys/file.h"

static const char *const awkward[] = {
    "a",
    " ",
    "\n",
    "\t",
    "\r",
    ": ",
    " #",
    "'",
    "\"",
    "\\",
    "null",
    "~",
    "<<",
    "- ",
    "*",
    "&",
    "!",
    "%TAG",
    "---",
    "...",
    ",",
    "[",
    "{",
    "\xc2\x85",
    "\xe2\x80\xa8",
    "\xff",
    "\xc3\xa9",
    "\x1b",
    "\x7f",
    "0",
    "\xef\xbb\xbf",
    "\xef\xbf\xbe",
    "|",
    "?",
    "\xf0\x9f\x98\x80",
};

static void add_awkward_value(struct draft *draft, struct random *random, enum field_id id)
{
    struct buf value = {0};
    struct error err;

    add_random(&value, random, awkward, ARRAY_SIZE(awkward), random_between(random, 0, 5));
    if (id == FIELD_ENV) {
        buf_add_char(&value, '=');
        add_random(&value, random, awkward, ARRAY_SIZE(awkward), random_between(random, 0, 5));
    }
    if (!draft_add(draft, id, buf_str(&value), &err))
        draft_put(draft, id, fields[id].example);
    buf_destroy(&value);
}

static void make_job(struct draft *draft, struct random *random)
{
    enum field_id program = random_one_in(random, 2) ? FIELD_COMMAND : FIELD_ARGV;

    draft_put(draft, FIELD_SCHEDULE, "*/5 1,2 * * *");
    if (program == FIELD_ARGV)
        draft_put(draft, program, "x");
    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        const struct field *field = &fields[id];
#ifndef HAVE_SANDBOX
        if (id == FIELD_SANDBOX || field_implies_sandbox(id))
            continue;
#endif
        if ((field->flags & (FIELD_TRIGGER | FIELD_PROGRAM)) ? id != program
                                                             : random_one_in(random, 2))
            continue;
        for (int64_t n = field->flags & FIELD_LIST ? random_between(random, 1, 3) : 1; n > 0; n--) {
            if (field->flags & FIELD_MULTILINE)
                add_awkward_value(draft, random, id);
            else
                draft_put(draft, id,
                          id == FIELD_QUEUE || id == FIELD_EVERY_NTH || random_one_in(random, 5)
                              ? ""
                              : field->example);
        }
    }
}

START_TEST(what_is_written_reads_back)
{
    static const char *const names[] = {"a", "null", "-", "1", "...", "---"};
    struct random random = {(uint64_t)_i};

    for (int round = 0; round < 100; round++) {
        struct draft drafts[ARRAY_SIZE(names)] = {0};
        struct buf yaml = {0};
        struct run_result got;
        struct job_writer *writer = job_writer_new(&yaml, NULL, "");
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            make_job(&drafts[i], &random);
            job_writer_add(writer, names[i], draft_def(&drafts[i]));
        }
        job_writer_finish(writer);
        parsed_read(&got, FORMAT_YAML, yaml.data);
        ck_assert_msg(!got.file.unusable, "%.1500s", got.problems.data);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            ck_assert_str_eq(got.file.jobs[i].named, names[i]);
            ck_assert_msg(def_equal(named_def(got.file.jobs[i].named), drafts[i].def.data),
                          "round %d, job %zu", round, i);
            draft_destroy(&drafts[i]);
        }
        parsed_destroy(&got);
        buf_destroy(&yaml);
    }
}
END_TEST

/* Import and verify; give the number of jobs. The caller destroys `yaml`. */
static size_t import(enum file_format format, const struct buf *crontab, struct buf *yaml)
{
    struct jobfile_options options = sample_options(format);
    struct problems problems = {0};
    struct error err;
    size_t jobs;

    bool ok = import_crontab(&options, crontab->data, crontab->len, yaml, &problems);
    ck_assert(ok == (problems.errors == 0));
    ck_assert_msg(import_verify(&options, crontab->data, crontab->len, yaml, &jobs, &err),
                  "%s in %s", err.text, buf_str(crontab));
    problems_destroy(&problems);
    return jobs;
}

static const char sample[] = "# m h dom mon dow command\n"
                             "PATH=/bin\n"
                             "# An old note\n#\n# Saves\n# everything\n#\n"
                             "0 22-2,5 * * * backup\n"
                             "A=1\n"
                             "#0 0 * * * gone\n"
                             "@daily cat%a%b\n";

START_TEST(an_import_is_tidy)
{
    struct buf crontab = {0}, yaml = {0};

    buf_add_str(&crontab, sample);
    ck_assert_uint_eq(import(FORMAT_CRONTAB, &crontab, &yaml), 2);
    ck_assert_str_eq(yaml.data, "defaults:\n  env:\n    PATH: /bin\n  overlap: allow\n"
                                "  notify:\n    mail: me\n    when: output\n"
                                "jobs:\n  t.backup:\n    description: Saves everything\n"
                                "    schedule: \"0 5 * * *\"\n    command: backup\n"
                                "  t.cat:\n    schedule: \"@daily\"\n    command: cat\n"
                                "    stdin: |\n      a\n      b\n    env:\n      A: \"1\"\n");
    buf_destroy(&crontab);
    buf_destroy(&yaml);
}
END_TEST

static const struct {
    const char *from, *to, *message;
} tampering[] = {
    {"0 5 *", "0 6 *", "in its schedule"},
    {"0 5 * * *", "0 0 5 * * * 2027-2030", "in its schedule"},
    {"@daily", "@reboot", "in its schedule"},
    {"d: backup", "d: restore", "in its command"},
    {"      b\n", "", "in its stdin"},
    {"PATH: /bin", "PATH: /sbin", "in its env"},
    {"  overlap", "  user: root\n  overlap", "in its user"},
    {"  overlap", "  shell: /bin/bash\n  overlap", "in its shell"},
    {"jobs:", "x-jobs:", "the YAML has 0"},
    {"jobs:", "jobs", "cannot be read"},
};

START_TEST(verifying_finds_each_difference)
{
    struct jobfile_options options = sample_options(FORMAT_CRONTAB);
    struct buf crontab = {0}, yaml = {0}, changed = {0};
    struct error err;
    size_t jobs;

    buf_add_str(&crontab, sample);
    import(FORMAT_CRONTAB, &crontab, &yaml);
    const char *at = strstr(buf_str(&yaml), tampering[_i].from);
    buf_printf(&changed, "%.*s%s%s", (int)(at - yaml.data), yaml.data, tampering[_i].to,
               at + strlen(tampering[_i].from));
    ck_assert(!import_verify(&options, crontab.data, crontab.len, &changed, &jobs, &err));
    assert_holds(err.text, tampering[_i].message);
    buf_destroy(&changed);
    buf_destroy(&crontab);
    buf_destroy(&yaml);
}
END_TEST

START_TEST(any_crontab_verifies_after_import)
{
    static const char *const starts[] = {
        "@daily u ",
        "@reboot u ",
        "-H 1 * * 5#2 v -n ",
        "0 22-2 * * * u ",
        "0 0 5-1 * mon u ",
        "0 0 30 2 * u ",
        "1 5 id ",
        "3 0 id-2 ",
        "@monthly 9 id ",
        "A=",
        "B = ",
        "MAILTO=",
        "SHELL=",
        "# ",
        "",
    };
    static const char *const words[] = {"x",  "x",    "y",  "%", "\\", " ",
                                        "\"", "\xff", ": ", "#", "-2"};
    struct random random = {(uint64_t)_i};
    size_t jobs = 0;

    for (int round = 0; round < 100; round++) {
        struct buf crontab = {0}, yaml = {0};
        for (int64_t lines = random_between(&random, 0, 12); lines > 0; lines--) {
            add_random(&crontab, &random, starts, ARRAY_SIZE(starts), 1);
            add_random(&crontab, &random, words, ARRAY_SIZE(words), random_between(&random, 0, 3));
            buf_add_char(&crontab, '\n');
        }
        jobs += import(_i, &crontab, &yaml);
        buf_destroy(&crontab);
        buf_destroy(&yaml);
    }
    ck_assert_uint_gt(jobs, 50);
}
END_TEST

static void check_real_crontab(const char *path, enum file_format format, size_t jobs)
{
    struct buf clean = {0}, saved = {0}, yaml = {0}, again = {0};
    struct error err;

    ck_assert_msg(file_read(path, MIB, &clean, &err), "%s", err.text);
    ck_assert_msg(import(format, &clean, &yaml) == jobs, "%s", path);
    for (int variant = 0; variant < 3; variant++) {
        buf_clear(&saved);
        buf_clear(&again);
        buf_add_str(&saved, variant == 0 ? "\xef\xbb\xbf" : "");
        for (const char *at = buf_str(&clean); *at; at++) {
            buf_add_str(&saved, variant == 1 && *at == '\n' ? "\r" : "");
            if (variant != 2 || at[1] || *at != '\n')
                buf_add_char(&saved, *at);
        }
        import(format, &saved, &again);
        ck_assert_msg(strcmp(buf_str(&yaml), buf_str(&again)) == 0, "%s, variant %d", path,
                      variant);
    }
    buf_destroy(&clean);
    buf_destroy(&saved);
    buf_destroy(&yaml);
    buf_destroy(&again);
}

START_TEST(real_crontabs_give_their_jobs)
{
    char *list = mem_printf("%s/crontabs/SOURCES.tsv", getenv("AECRON_CASES"));
    char name[200], kind[20];
    struct buf rows = {0};
    struct error err;
    size_t files = 0;

    ck_assert_msg(file_read(list, MIB, &rows, &err), "%s", err.text);
    for (const char *row = rows.data; (row = strchr(row, '\n')) && *++row; files++) {
        int count_at = 0;
        ck_assert_int_eq(sscanf(row, "%199s %*[^\t] %*[^\t] %19s %n", name, kind, &count_at), 2);
        char *path = mem_printf("%s/crontabs/%s", getenv("AECRON_CASES"), name);
        check_real_crontab(path,
                           kind[0] == 'a'   ? FORMAT_ANACRONTAB
                           : kind[0] == 's' ? FORMAT_SYSTEM_CRONTAB
                                            : FORMAT_CRONTAB,
                           strtoul(row + count_at, NULL, 10));
        free(path);
    }
    ck_assert_uint_gt(files, 0);
    buf_destroy(&rows);
    free(list);
}
END_TEST

void add_round_trip_tests(Suite *suite)
{
    TCase *tcase = suite_case(suite, "round trips");

    tcase_add_loop_test(tcase, what_is_written_reads_back, 0, 4);
    tcase_add_test(tcase, an_import_is_tidy);
    suite_add_table(tcase, verifying_finds_each_difference, tampering);
    tcase_add_loop_test(tcase, any_crontab_verifies_after_import, FORMAT_CRONTAB,
                        FORMAT_ANACRONTAB + 1);
    if (getenv("AECRON_CASES"))
        tcase_add_test(tcase, real_crontabs_give_their_jobs);
}
