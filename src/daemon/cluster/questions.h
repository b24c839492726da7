/* questions.h - what the daemon has asked the follower, and what is done with each answer.
 * Private to this directory. */
#pragma once

#include "daemon/cluster/follower.h"
#include "daemon/common/events.h"

/* Set the first two, and zero the rest. */
struct cluster_questions {
    struct engine *engine;
    const struct events *events;
    struct list list;
    int64_t last_id;
};

void questions_destroy(struct cluster_questions *questions);

/* Ask whether this host is to send the alert of an EVENT_ALERT_DUE. The event is raised if the
 * answer is yes, or if there is none. False if the question could not be sent. */
bool questions_ask_alert(struct cluster_questions *questions, struct follower_link *follower,
                         const struct event *event);

/* See cluster_reset() and cluster_reset_is_over(). `follower` may be NULL. */
int64_t questions_ask_reset(struct cluster_questions *questions, struct follower_link *follower,
                            const char *job);
bool questions_collect_reset(struct cluster_questions *questions, int64_t ticket,
                             struct error *failure);

/* Take a message of the follower's, and ignore it unless it answers a question. */
void questions_take_answer(struct cluster_questions *questions, const json_t *message);

/* The follower has gone, so no answer will come. */
void questions_fail_all(struct cluster_questions *questions);
