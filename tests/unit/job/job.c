#include "job/job.h"

#include "base/mem.h"
#include "job/check.h"
#include "job/cycle.h"
#include "support/suite.h"

#define NOW ((struct wall){1798761600000}) /* 2027-01-01T00:00Z */

/* Fill a draft from "KEY=VALUE|KEY=VALUE|". */
static bool parse(struct draft *draft, const char *text, struct error *err)
{
    char *copy = mem_strdup(text), *rest = copy;
    bool ok = true;

    while (ok && rest && *rest) {
        char *value = strsep(&rest, "|"), *key = strsep(&value, "=");
        ok = draft_add_key(draft, key, value, strlen(value), err);
    }
    free(copy);
    return ok;
}

static const char *def_of(struct draft *draft, const char *text)
{
    struct error err;

    ck_assert_msg(parse(draft, text, &err), "%s", err.text);
    return draft_def(draft);
}

static void assert_def(const char *def, const char *want)
{
    struct buf got = {0};

    DEF_EACH (item, def)
        buf_printf(&got, "%s=%s|", fields[item_field(item)].key, item_value(item));
    ck_assert_str_eq(buf_str(&got), want);
    ck_assert(def_is_sound(def, def_size(def)));
    buf_destroy(&got);
}

START_TEST(each_field_agrees_with_itself)
{
    const struct field *field = &fields[_i];
    struct phrase initial = field_default(_i);
    struct error err;
    struct job job;
    int64_t number;

    ck_assert_int_eq(field_find(field->key, &err), _i);
    ck_assert_msg(field_parse(_i, field->example, &number, &err), "%s", err.text);
    if ((field->flags & FIELD_LIST) || field->type == TYPE_TEXT || field->type == TYPE_INSTANT)
        return;
    job_unpack(&job, "");
    int64_t unpacked = *(const int64_t *)((char *)&job + field->offset);
    ck_assert_int_eq(field_number(_i, ""), unpacked);
    if (initial.text[0]) {
        ck_assert(field_parse(_i, initial.text, &number, &err));
        ck_assert_int_eq(number, unpacked);
    }
}
END_TEST

/* They are stored in the database and in run files. */
START_TEST(field_ids_never_move)
{
    static const char pinned[] =
        "description schedule every at after timezone not_before not_after enabled jitter catchup "
        "catchup_within user command argv shell stdin workdir umask env env_file overlap lock "
        "require.command require.ac_power require.max_load require.hours require.wait timeout "
        "kill_grace retry.attempts retry.delay retry.backoff retry.max_delay success_codes nice "
        "ionice limits.memory limits.cpu_time limits.nofile max_output notify.to notify.mail "
        "notify.command notify.webhook notify.ping notify.when notify.after_failures "
        "notify.mail_from notify.content_type expect_success_within quiet queue ";
    struct buf keys = {0};

    for (enum field_id id = 1; id < FIELD_COUNT && keys.len < strlen(pinned); id++)
        buf_printf(&keys, "%s ", fields[id].key);
    ck_assert_str_eq(keys.data, pinned);
    buf_destroy(&keys);
}
END_TEST

static const struct {
    const char *keys, *message;
} bad_values[] = {
    {"every=9ms", "below the minimum of"},
    {"max_output=65M", "exceeds the maximum of"},
    {"umask=8", "octal"},
    {"umask=1000", "exceeds the maximum of"},
    {"overlap=never", "skip, queue, replace or allow"},
    {"lock=a|lock=b", "twice"},
    {"after=a,,b", "empty"},
    {"shell=a\nb", "line break"},
    {"user=-u", "not a user"},
    {"env==a", "no name"},
    {"require.hours=3-25", "range of hours"},
    {"ionice=idle:8", "best-effort"},
    {"limits.cpu=2", "such as 50%"},
    {"limits.cpu=50%%", "such as 50%"},
    {"limits.cpu=0.5%", "below the minimum of 1%"},
    {"limits.tasks=0", "from 1 to"},
    {"sandbox.hidden=home", "not an absolute path"},
    {"sandbox.writable=//", "all of /"},
    {"sandbox.writable=/proc/sys", "out of the sandbox"},
    {"sandbox.writable=/dev", "out of the sandbox"},
    {"notify.mail=-oQ", "not a mail address"},
    {"notify.ping=file:///a", "http://"},
    {"cwd=/", "did you mean \"workdir\"?"},
};

START_TEST(bad_values_are_refused)
{
    struct draft draft = {0};
    struct error err;

    ck_assert(!parse(&draft, bad_values[_i].keys, &err));
    ck_assert_msg(strstr(err.text, bad_values[_i].message), "%s", err.text);
    draft_destroy(&draft);
}
END_TEST

START_TEST(unsound_bytes_are_no_definition)
{
    ck_assert(def_is_sound("\1a\0\2b\0", 7));
    ck_assert(!def_is_sound("\2a\0\1b\0", 7));
    ck_assert(!def_is_sound("\1a\0\0\1\0", 7));
    ck_assert(!def_is_sound("\377a\0", 4));
    ck_assert(!def_is_sound("\1a", 3));
    ck_assert(!def_is_sound("", 0));
}
END_TEST

static const struct {
    const char *own, *defaults, *merged;
} merges[] = {
    {"", "", ""},
    {"lock=a", "nice=1|lock=b", "lock=a|nice=1|"},
    {"lock=", "lock=b", "lock=|"},
    {"notify.to=a", "notify.to=b, c", "notify.to=a|"},
    {"every=1m|argv=x", "schedule=@daily|command=y", "every=1m|argv=x|"},
    {"env=B=2|env=AB=3|env=B=4", "env=A=1|env=B=1", "env=A=1|env=B=4|env=AB=3|"},
    {"env=", "env=A=1", "env=|"},
    {"env=A=1", "env=", "env=A=1|"},
};

START_TEST(defaults_fill_the_gaps)
{
    struct draft own = {0}, defaults = {0};
    struct buf merged = {0};

    def_merge(&merged, def_of(&own, merges[_i].own), def_of(&defaults, merges[_i].defaults));
    assert_def(merged.data, merges[_i].merged);
    buf_destroy(&merged);
    draft_destroy(&own);
    draft_destroy(&defaults);
}
END_TEST

static const struct {
    const char *keys, *finding;
} checks[] = {
    {"command=x|every=1m", ""},
    {"every=1m", "error: the job has no command"},
    {"command=x", "error: the job has none of"},
    {"command=x|repeat_after=1m|after=b", "error: the job has both after and repeat_after"},
    {"command=x|after=b|on_calendar=daily|repeat_after=1m", "error: the job has both after and"},
    {"command=x|every=1m|after=b|on_calendar=daily", "error: the job has both every and on_cal"},
    {"command=x|schedule=@manual|after=b", "error: after cannot stand beside @manual"},
    {"command=x|after=b|except=2031-01-01|except_move=later", "warning: except_move does not"},
    {"command=x|repeat_after=1d|except=2031-01-01|except_move=later",
     "warning: except_move does not"},
    {"command=x|every=1d|except_move=later", "warning: except_move does nothing without"},
    {"command=x|every=1m|run_if=always", "warning: run_if does nothing without after"},
    {"argv=|every=1m", "error: command: the program's name is empty"},
    {"command=x|after=a", "error: after: a cycle"},
    {"command=x|at=tomorrow", "error: at: "},
    {"command=x|schedule=0 22-2 * * *", "error: schedule: "},
    {"command=x|schedule=@reboot|schedule=@daily", "error: schedule: "},
    {"command=x|every=1m|not_before=2031-01-02|not_after=2031-01-01", "error: not_after is"},
    {"command=x|every=1m|queue=a", "error: queue"},
    {"command=x|schedule=0 0 30 2 *", "warning: schedule: "},
    {"command=x|at=2020-01-01", "warning: at: 2020-01-01 has passed"},
    {"command=x|every=1m|not_after=2020-01-01", "warning: the job has no slot left"},
    {"command=x|every=1m|not_after=1970-01-01T00:00Z", "warning: the job has no slot left"},
    {"command=x|every=1m|not_after=1970-01-01T00:00+01:00", "warning: the job has no slot left"},
    {"command=x|every=1m|catchup_within=1d", "warning: catchup_within"},
    {"command=x|every=1m|retry.delay=1m", "warning: retry.delay"},
    {"command=x|every=1m|retry.delay=", ""},
};

static void note(void *findings, bool is_error, enum field_id id, const char *message)
{
    (void)id;
    buf_printf(findings, "%s: %s\n", is_error ? "error" : "warning", message);
}

START_TEST(whole_jobs_are_checked)
{
    const char *want = checks[_i].finding;
    struct draft draft = {0};
    struct buf got = {0};
    struct job_checker checker = {
        .zones = zones_new(), .now = NOW, .report = note, .context = &got};

    ck_assert(job_check(&checker, "a", def_of(&draft, checks[_i].keys)) == (*want != 'e'));
    ck_assert_msg(strncmp(buf_str(&got), want, MAX(strlen(want), 1)) == 0, "%s", buf_str(&got));
    zones_free(checker.zones);
    draft_destroy(&draft);
    buf_destroy(&got);
}
END_TEST

static const struct {
    const char *keys, *fixed; /* NULL if it is refused */
    bool allow_past;
} instants[] = {
    {"at=+90s|timezone=Asia/Tokyo", "at=2027-01-01T09:01:30+09:00|timezone=Asia/Tokyo|", false},
    {"timezone=Asia/Tokyo|not_before=2020-01-01|not_after=",
     "timezone=Asia/Tokyo|not_before=2020-01-01T00:00:00+09:00|not_after=|", false},
    {"at=2020-01-01|timezone=Asia/Tokyo", "at=2020-01-01T00:00:00+09:00|timezone=Asia/Tokyo|",
     true},
    {"at=2020-01-01", NULL, false},
    {"at=noon|timezone=Mars", NULL, false},
};

START_TEST(instants_are_fixed)
{
    struct draft draft = {0}, fixed = {0};
    struct zones *zones = zones_new();
    struct error err;
    bool ok = job_fix_instants(&fixed, def_of(&draft, instants[_i].keys), zones, "", NOW,
                               instants[_i].allow_past, &err);

    ck_assert(ok == (instants[_i].fixed != NULL));
    if (ok)
        assert_def(draft_def(&fixed), instants[_i].fixed);
    draft_destroy(&draft);
    draft_destroy(&fixed);
    zones_free(zones);
}
END_TEST

/* The jobs a, b, c and d. */
static const struct {
    const char *keys[4], *cycle;
} graphs[] = {
    {{"after=b,c", "after=d", "after=d", "after=z"}, NULL},
    {{"after=b", "after=c", "after=d", "after=b"}, ": b -> d -> c -> b"},
    {{"", "", "after=a,d", "after=c"}, ": c -> d -> c"},
};

static const char *look_up(void *drafts, const char *name)
{
    return name[0] <= 'd' ? buf_str(&((struct draft *)drafts)[name[0] - 'a'].def) : NULL;
}

/* Search from each of `names`. On a cycle, `*culprit` is the one that led to it. */
static bool cycle_check(const char *const *names, size_t count, cycle_lookup *lookup, void *context,
                        size_t *culprit, struct error *err)
{
    struct cycle_search *search = cycle_search_new(lookup, context);
    const char *member;
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++) {
        *culprit = i;
        cycle_search_from(search, names[i]);
        while (ok && cycle_search_is_busy(search))
            ok = cycle_search_step(search, &member, err);
    }
    cycle_search_free(search);
    return ok;
}

START_TEST(cycles_are_found_and_diamonds_are_not)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    struct draft drafts[4] = {0};
    struct error err;
    size_t culprit;

    for (size_t i = 0; i < 4; i++)
        def_of(&drafts[i], graphs[_i].keys[i]);
    ck_assert(cycle_check(names, 4, look_up, drafts, &culprit, &err) == !graphs[_i].cycle);
    if (graphs[_i].cycle)
        ck_assert_msg(strstr(err.text, graphs[_i].cycle) && *graphs[_i].keys[culprit], "%s",
                      err.text);
    for (size_t i = 0; i < 4; i++)
        draft_destroy(&drafts[i]);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "job");

    tcase_add_loop_test(tcase, each_field_agrees_with_itself, 1, FIELD_COUNT);
    tcase_add_test(tcase, field_ids_never_move);
    suite_add_table(tcase, bad_values_are_refused, bad_values);
    tcase_add_test(tcase, unsound_bytes_are_no_definition);
    suite_add_table(tcase, defaults_fill_the_gaps, merges);
    suite_add_table(tcase, whole_jobs_are_checked, checks);
    suite_add_table(tcase, instants_are_fixed, instants);
    suite_add_table(tcase, cycles_are_found_and_diamonds_are_not, graphs);
}
