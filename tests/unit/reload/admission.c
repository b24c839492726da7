/* Jobs are written "name" or "name>parent", between spaces. Sources are numbered, and an offer is
 * written "SOURCE: JOBS". The source GONE does not stay, and CRONTAB and the next are USER's. */
#include "engine/admission/admission.h"
#include "engine/admission/batch.h"

#include "ae/simulated.h"
#include "engine/jobs.h"
#include "unit/reload/cases.h"

#define GONE 9
#define CRONTAB 10
#define USER 1000
#define MAX_USER_JOBS 3
#define USER_BYTES (32 * MIB)

static struct engine engine;
static struct buf objections;

static struct test_offer {
    struct offer offer;
    struct candidate *jobs;
} * offers;
static size_t offer_count;

static void set_up(void)
{
    static const struct engine_host host = {0};

    engine_init(&engine, aeCreateSimulatedLoop((struct wall){1800000000000}), zones_new(), 0, &host,
                NULL);
}

static void tear_down(void)
{
    aeEventLoop *loop = engine.loop;
    struct zones *zones = engine.zones;

    for (size_t i = 0; i < offer_count; i++) {
        for (size_t at = 0; at < offers[i].offer.count; at++)
            free(offers[i].jobs[at].named);
        free(offers[i].jobs);
    }
    free(offers);
    offers = NULL;
    offer_count = 0;
    buf_destroy(&objections);
    engine_destroy(&engine);
    aeDeleteEventLoop(loop);
    zones_free(zones);
}

static char *make_job(char *word)
{
    const char *name = strsep(&word, ">");
    struct draft draft = {0};

    draft_put(&draft, FIELD_COMMAND, "true");
    draft_put(&draft, word ? FIELD_AFTER : FIELD_EVERY, word ? word : "1d");
    char *named = named_def_new(name, draft_def(&draft));
    draft_destroy(&draft);
    return named;
}

static struct test_offer parse_offer(const char *text)
{
    char *copy = mem_strdup(text), *rest = strchr(copy, ':') + 1;
    struct test_offer made = {.offer.source = (uint32_t)strtol(text, NULL, 10)};

    made.offer.divisible = made.offer.source == CRONTAB || made.offer.source == CRONTAB + 1;
    made.offer.owner = made.offer.divisible ? USER : OWNER_ADMIN;
    for (char *word; (word = strsep(&rest, " "));) {
        if (*word)
            *ARRAY_PUSH(made.jobs, made.offer.count) =
                (struct candidate){made.offer.owner, make_job(word)};
    }
    free(copy);
    return made;
}

static void put(const char *text)
{
    struct test_offer made = parse_offer(text);

    for (size_t i = 0; i < made.offer.count; i++)
        jobs_put(&engine, made.offer.owner, made.jobs[i].named,
                 (struct origin){.source = made.offer.source});
    free(made.jobs);
}

static void offer(const char *text)
{
    *ARRAY_PUSH(offers, offer_count) = parse_offer(text);
}

static void each(const char *list, void (*proc)(const char *))
{
    char *copy = mem_strdup(list), *rest = *copy ? copy : NULL;

    for (const char *text; (text = strsep(&rest, ";"));)
        proc(text);
    free(copy);
}

static struct offered_job give_job(void *context, size_t at, size_t index)
{
    (void)context;
    return (struct offered_job){.named = offers[at].jobs[index].named};
}

static bool stays(void *context, uint32_t source)
{
    (void)context;
    return source != GONE;
}

static void note(void *context, const struct objection *objection)
{
    static const char *const kinds[] = {"in use", "offered", "quota", "cycle", "unsettled"};

    (void)context;
    buf_printf(&objections, "[%u%s%s %s%s]", offers[objection->offer].offer.source,
               objection->job.named ? " " : "", objection->job.named ? objection->job.named : "",
               kinds[objection->kind], objection->refuses_offer ? "" : ", alone");
}

static struct admission *begin(void)
{
    static const struct admission_host host = {give_job, stays, note};
    struct admission *admission = admission_new(&engine, MAX_USER_JOBS, &host, NULL);

    for (size_t i = 0; i < offer_count; i++)
        admission_offer(admission, offers[i].offer);
    return admission;
}

static size_t count_steps(void)
{
    struct admission *admission = begin();
    size_t steps = 0;

    while (admission_step(admission))
        steps++;
    admission_free(admission);
    return steps;
}

static const struct {
    const char *why, *present, *offered, *want;
} reloads[] = {
    {"a file keeps its names", "1: a b", "1: b a c", ""},
    {"two files swap jobs", "1: a; 2: b", "1: b; 2: a", ""},
    {"a job moves from a file that has gone", "9: a", "1: a", ""},
    {"an unchanged file holds its name", "1: a", "2: b a", "[2 a in use]"},
    {"so does a client", "0: a", "1: a", "[1 a in use]"},
    {"owners have their own names", "1: a", "10: a", ""},
    {"the earlier of two new jobs wins", "", "1: a; 2: a", "[2 a offered]"},
    {"unless the later file has it now", "2: a", "1: a; 2: a", "[1 a offered]"},
    {"a crontab loses only the line", "10: a", "11: a b", "[11 a in use, alone]"},
    {"a refused file keeps its old names", "0: x; 2: a", "1: a; 2: x", "[2 x in use][1 a in use]"},
    {"a refused file frees its new names", "0: x", "1: a x; 2: a", "[1 x in use]"},
    {"a user's files count together", "10: a b", "11: c d", "[11 quota]"},
    {"a line that is lost does not count", "10: a b", "11: a c", "[11 a in use, alone]"},
    {"a later file can make room", "11: a b c", "10: d e; 11: a", ""},
    {"a user over the limit can shrink", "10: a b c d e", "10: a b c d", ""},
    {"the admin has no such limit", "", "1: a b c d e", ""},
    {"a cycle in one file", "", "1: a>b b>a", "[1 a cycle]"},
    {"a cycle through a client's job", "0: b>c; 1: a>b", "2: c>a", "[2 c cycle]"},
    {"a file that only leads to a cycle", "", "1: x>a; 2: a>b b>a", "[2 b cycle]"},
    {"an arrow is turned round", "1: a>b; 2: b", "1: a; 2: b>a", ""},
    {"but not if the other file is refused", "0: x; 1: a>b; 2: b", "1: a x; 2: b>a",
     "[1 x in use][2 b cycle]"},
    {"a refusal for a cycle brings back another", "1: a>b; 2: b", "1: a c>c; 2: b>a",
     "[1 c cycle][2 b cycle]"},
};

START_TEST(files_are_judged_together)
{
    each(reloads[_i].present, put);
    each(reloads[_i].offered, offer);
    count_steps();
    ck_assert_msg(strcmp(buf_str(&objections), reloads[_i].want) == 0, "%s: got %s",
                  reloads[_i].why, buf_str(&objections));
}
END_TEST

static size_t count_objections(const char *kind)
{
    size_t count = 0;

    for (const char *at = buf_str(&objections); (at = strstr(at, kind)); at++)
        count++;
    return count;
}

PRINTF_LIKE(2, 3) static void with_text(void (*proc)(const char *), const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    proc(text.data);
    buf_destroy(&text);
}

#define MANY 2000
#define STEPS_PER_FILE 100

/* Each file takes the job of the next, and the last is refused. */
START_TEST(a_chain_of_refused_names_takes_linear_steps)
{
    put("0: j2100");
    for (int i = 100; i < 100 + MANY; i++) {
        with_text(put, "%d: j%d", i, i);
        with_text(offer, "%d: j%d", i, i + 1);
    }
    ck_assert_uint_lt(count_steps(), (size_t)MANY * STEPS_PER_FILE);
    ck_assert_uint_eq(count_objections("in use"), MANY);
}
END_TEST

START_TEST(many_cycles_take_linear_steps)
{
    for (int i = 100; i < 100 + MANY; i++)
        with_text(offer, "%d: j%d>j%d", i, i, i);
    offer("1: good");
    ck_assert_uint_lt(count_steps(), (size_t)MANY * STEPS_PER_FILE);
    ck_assert_uint_eq(count_objections("["), MANY);
    ck_assert_uint_eq(count_objections("cycle"), MANY);
}
END_TEST

/* Each refusal brings back an old job that closes a cycle with a file that has been judged. */
START_TEST(a_chain_of_cycles_is_given_up)
{
    for (int i = 100 + MANY; i > 100; i--) {
        with_text(put, "%d: old%d>new%d", i, i, i + 1);
        with_text(offer, "%d: new%d>old%d", i + 1, i + 1, i);
    }
    ck_assert_uint_lt(count_steps(), (size_t)MANY * STEPS_PER_FILE);
    ck_assert_uint_eq(count_objections("["), MANY);
    ck_assert_uint_gt(count_objections("unsettled"), 0);
}
END_TEST

START_TEST(a_client_may_change_its_jobs_between_steps)
{
    put("0: b>c c>d d");
    offer("1: a>b");
    struct admission *admission = begin();
    for (bool flip = false; admission_step(admission); flip = !flip)
        put(flip ? "0: b>c c>d" : "0: b>a-much-longer-name c>another-long-name");
    ck_assert(admission_has(admission, OWNER_ADMIN, "a"));
    ck_assert(!admission_has(admission, OWNER_ADMIN, "b"));
    admission_free(admission);
}
END_TEST

static const char *source_path(void *context, uint32_t source)
{
    (void)context, (void)source;
    return "jobs.yaml";
}

static const struct {
    const char *present, *batch;
    bool replace;
    const char *want;
} batches[] = {
    {"0: a", "0: b c>b", false, ""},
    {"", "0: a a", true, "EXISTS job \"a\" is given twice"},
    {"0: a", "0: a", false, "EXISTS job \"a\" already exists; to overwrite"},
    {"0: a", "0: a", true, ""},
    {"1: a", "0: a", true, "EXISTS job \"a\" already exists in jobs.yaml"},
    {"10: a b", "10: c", false, ""},
    {"10: a b", "10: c d", false, "LIMIT a user may have at most 3 jobs"},
    {"1: a>b", "0: b>a", false, "INVALID after: these jobs wait for each other in a cycle: b -> a"},
    {"0: a>b b", "0: b>a a", true, ""},
};

START_TEST(a_batch_is_taken_whole_or_not_at_all)
{
    struct refusal refusal;

    each(batches[_i].present, put);
    offer(batches[_i].batch);
    struct client_batch batch = {offers->jobs,  offers->offer.count, batches[_i].replace,
                                 MAX_USER_JOBS, source_path,         NULL,
                                 NULL};
    if (!admission_judge_batch(&engine, &batch, &refusal))
        buf_printf(&objections, "%s %s", refusal.code, refusal.why.text);
    buf_set_len(&objections, MIN(objections.len, MAX(strlen(batches[_i].want), 1)));
    ck_assert_str_eq(buf_str(&objections), batches[_i].want);
}
END_TEST

static const struct {
    struct quota_request request;
    const char *want; /* in the message; NULL if it is granted */
} quotas[] = {
    {{USER, 3, .growth = {3, USER_BYTES, 0}}, NULL},
    {{USER, 3, .growth = {4, 0, 0}}, "at most 3 jobs"},
    {{USER, 3, {1, 0, 0}, .owner_pending = {3, 0, 0}}, "at most 3 jobs"},
    {{USER, 3, {0, 1, 0}, .owner_pending = {9, USER_BYTES, 0}}, "may take up"},
    {{USER, 3, {0, 0, 0}, .owner_pending = {9, 2 * USER_BYTES, 0}}, NULL},
    {{OWNER_ADMIN, 3, .growth = {QUOTA_DAEMON_JOBS, 2 * USER_BYTES, 0}}, NULL},
    {{OWNER_ADMIN, 3, {1, 0, 0}, .daemon_pending = QUOTA_DAEMON_JOBS}, "the daemon"},
    {{USER, 3, {1, 0, 0}, .daemon_pending = QUOTA_DAEMON_JOBS}, "the daemon"},
    {{USER, 3, .growth = {1, 0, 2048}}, NULL},
    {{USER, 3, {0, 0, 1}, .owner_pending = {0, 0, 2048}}, "names in after"},
};

START_TEST(only_growth_past_a_limit_is_refused)
{
    struct error err;

    ck_assert_int_eq(quota_check(&engine, &quotas[_i].request, &err), !quotas[_i].want);
    if (quotas[_i].want)
        ck_assert_msg(strstr(err.text, quotas[_i].want), "got %s", err.text);
}
END_TEST

void add_admission_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "admission");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    suite_add_table(tcase, files_are_judged_together, reloads);
    tcase_add_test(tcase, a_chain_of_refused_names_takes_linear_steps);
    tcase_add_test(tcase, many_cycles_take_linear_steps);
    tcase_add_test(tcase, a_chain_of_cycles_is_given_up);
    tcase_add_test(tcase, a_client_may_change_its_jobs_between_steps);
    suite_add_table(tcase, a_batch_is_taken_whole_or_not_at_all, batches);
    suite_add_table(tcase, only_growth_past_a_limit_is_refused, quotas);
}
