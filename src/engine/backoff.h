/* backoff.h - the policy of the delivery queue: when to try again, when to give up, how many
 * attempts run at once, and what is dropped when too many notifications wait.
 *
 * Each owner has limits of its own, so that no user's broken notifier costs another an alert. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of an attempt that failed. A number is 0 where it does not apply. */
struct attempt_failure {
    const char *text;
    int http_status;
    int64_t retry_after_ms; /* that the server asked for */
    int sendmail_exit;
    bool lacks_program; /* the notifier's program is not installed */
};

enum backoff_verdict {
    BACKOFF_RETRY,
    BACKOFF_GIVE_UP,
    BACKOFF_REFUSED,   /* the same notification would be refused again */
    BACKOFF_NO_MAILER, /* drop it, and report no problem */
};

/* The notification whose attempt has failed. */
struct failed_notification {
    int failures; /* of its channel, in a row, counted from 1 */
    int64_t age_ms;
    bool is_default_mail; /* output that cron or atd would mail without being asked to */
};

enum backoff_verdict backoff_judge(const struct attempt_failure *failure,
                                   const struct failed_notification *notification);

/* The wait after this many failed attempts in a row, counted from 1. */
int64_t backoff_delay_ms(int failures);

/* How long nothing is sent to a destination after this failure; 0 if it did not ask for a rest. */
int64_t backoff_rest_ms(const struct attempt_failure *failure);

/* How much longer a refused notification of this age is kept, in case its notifier is corrected. */
int64_t backoff_keep_refused_ms(int64_t age_ms);

/* The attempts of one owner that are under way, as seen from one that is queued. */
struct running_attempts {
    int64_t all;
    int64_t same_host;
    int64_t same_destination;
};

bool backoff_may_start(uint32_t owner, const struct running_attempts *running, bool is_retry);

/* The notifications that wait for one notifier of one job, the newest included. */
struct channel_load {
    uint32_t owner;
    size_t count;
    int64_t owner_bytes;   /* in all of the owner's channels */
    bool first_is_running; /* an attempt at the oldest is under way */
};

enum backoff_overflow {
    OVERFLOW_NONE,
    OVERFLOW_DROP_SECOND, /* and then ask again */
    OVERFLOW_DROP_FIRST,  /* and then stop */
};

/* What to drop from a channel that has just been given a notification. */
enum backoff_overflow backoff_overflow(const struct channel_load *load);
