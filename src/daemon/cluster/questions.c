#include "daemon/cluster/questions.h"

#include "base/json.h"
#include "daemon/common/catalog.h"

/* An answer that is not collected within this time was meant for a client that has gone. */
#define ANSWER_KEPT_MS MINUTE_MS

enum question_state {
    QUESTION_ALERT_ASKED,
    QUESTION_RESET_ASKED,
    QUESTION_RESET_ANSWERED,
};

struct cluster_question {
    struct link link;
    int64_t id;
    enum question_state state;
    char *job;

    /* With QUESTION_ALERT_ASKED: */
    enum alert_kind alert;
    struct row row; /* zeroed for ALERT_STALE */
    char *reason;   /* the row's */

    /* With QUESTION_RESET_ANSWERED: */
    struct mono answered;
    char *failure; /* or NULL */
};

static struct cluster_question *question_new(struct cluster_questions *questions,
                                             enum question_state state, const char *job)
{
    struct cluster_question *question = mem_zalloc(sizeof(*question));

    *question =
        (struct cluster_question){.id = questions->last_id, .state = state, .job = mem_strdup(job)};
    list_append(&questions->list, &question->link);
    return question;
}

static void question_free(struct cluster_questions *questions, struct cluster_question *question)
{
    list_remove(&questions->list, &question->link);
    free(question->job);
    free(question->reason);
    free(question->failure);
    free(question);
}

void questions_destroy(struct cluster_questions *questions)
{
    LIST_EACH (question, &questions->list, struct cluster_question, link)
        question_free(questions, question);
}

static struct cluster_question *find(const struct cluster_questions *questions, int64_t id)
{
    LIST_EACH (question, &questions->list, struct cluster_question, link) {
        if (question->id == id)
            return question;
    }
    return NULL;
}

/* Take the next id and send the question. It must not be in the list yet, because a follower that
 * cannot start fails all that is. */
static bool ask(struct cluster_questions *questions, struct follower_link *follower,
                const char *job, const char *op, struct wall instant, int64_t failures)
{
    json_int_t id = ++questions->last_id;

    return follower &&
           follower_send(follower,
                         json_pack("{sI ss ss sI sI}", "id", id, "job", job, "op", op, "instant",
                                   (json_int_t)instant.ms, "failures", (json_int_t)failures));
}

bool questions_ask_alert(struct cluster_questions *questions, struct follower_link *follower,
                         const struct event *event)
{
    const char *job = entry_name(event->entry);
    struct wall instant =
        event->row ? event->row->slot
                   : wall_add(engine_now(questions->engine), -event->job->expect_success_within_ms);

    if (!ask(questions, follower, job, job_alert_name(event->alert), instant,
             entry_record(event->entry)->failures))
        return false;
    struct cluster_question *question = question_new(questions, QUESTION_ALERT_ASKED, job);
    question->alert = event->alert;
    if (event->row) {
        question->row = *event->row;
        question->row.reason = question->reason = mem_strdup(event->row->reason);
    }
    return true;
}

static void answer_reset(const struct cluster_questions *questions,
                         struct cluster_question *question, const char *failure)
{
    question->state = QUESTION_RESET_ANSWERED;
    question->answered = aeMonoNow(questions->engine->loop);
    question->failure = mem_strdup(failure);
}

static void forget_abandoned_resets(struct cluster_questions *questions)
{
    struct mono now = aeMonoNow(questions->engine->loop);

    LIST_EACH (question, &questions->list, struct cluster_question, link) {
        if (question->state == QUESTION_RESET_ANSWERED &&
            now.ms - question->answered.ms > ANSWER_KEPT_MS)
            question_free(questions, question);
    }
}

int64_t questions_ask_reset(struct cluster_questions *questions, struct follower_link *follower,
                            const char *job)
{
    forget_abandoned_resets(questions);
    bool sent = ask(questions, follower, job, "reset", (struct wall){0}, 0);
    struct cluster_question *question = question_new(questions, QUESTION_RESET_ASKED, job);
    if (!sent)
        answer_reset(questions, question, "aecron-cluster is not running");
    return question->id;
}

bool questions_collect_reset(struct cluster_questions *questions, int64_t ticket,
                             struct error *failure)
{
    struct cluster_question *question = find(questions, ticket);

    if (!question) {
        error_format(failure, 0, "the answer was not collected in time");
        return true;
    }
    if (question->state != QUESTION_RESET_ANSWERED)
        return false;
    error_format(failure, 0, "%s", question->failure ? question->failure : "");
    question_free(questions, question);
    return true;
}

static void raise_alert(const struct cluster_questions *questions,
                        const struct cluster_question *question)
{
    const struct entry *entry = catalog_find(questions->engine, OWNER_ADMIN, question->job);
    struct view view;

    if (!entry)
        return;
    engine_view(questions->engine, entry, &view);
    events_raise(questions->events, &(struct event){.kind = EVENT_ALERT_DUE,
                                                    .entry = entry,
                                                    .job = &view.job,
                                                    .alert = question->alert,
                                                    .row = question->row.id ? &question->row : NULL,
                                                    .run_file = -1});
}

/* True if a reset has got its answer. */
static bool settle(struct cluster_questions *questions, struct cluster_question *question, bool yes,
                   const char *failure)
{
    if (question->state == QUESTION_RESET_ASKED) {
        answer_reset(questions, question, failure);
        return true;
    }
    if (question->state == QUESTION_ALERT_ASKED) {
        /* When etcd cannot say, an alert from every host is better than none. */
        if (yes || failure)
            raise_alert(questions, question);
        question_free(questions, question);
    }
    return false;
}

void questions_take_answer(struct cluster_questions *questions, const json_t *message)
{
    struct cluster_question *question = find(questions, json_number_at(message, "id"));

    if (question && settle(questions, question, json_is_true(json_object_get(message, "yes")),
                           json_string_value(json_object_get(message, "failure"))))
        events_raise_bare(questions->events, EVENT_PROGRESS);
}

void questions_fail_all(struct cluster_questions *questions)
{
    bool any_reset = false;

    LIST_EACH (question, &questions->list, struct cluster_question, link)
        any_reset |= settle(questions, question, false, "aecron-cluster ended");
    /* Only after the walk, because a subscriber may collect answers at once. */
    if (any_reset)
        events_raise_bare(questions->events, EVENT_PROGRESS);
}
