#include "daemon/notify/sender.h"

#include "base/text.h"
#include "daemon/notify/target.h"

/* How much of a failed notifier's output goes into the reason. */
#define COMPLAINT_BYTES 256

enum attempt_state {
    ATTEMPT_FIRST_QUEUED,
    ATTEMPT_RETRY_QUEUED,
    ATTEMPT_RUNNING,
    ATTEMPT_STATES,
};

struct delivery_attempt {
    struct sender *sender;
    struct list_node node; /* in the sender's list for its state */
    const struct notification *notification;
    struct destination destination;
    int number;
    attempt_ended *ended;
    void *context;

    /* With ATTEMPT_RUNNING. The process borrows the other two. */
    struct process *process;
    struct draft command;
    struct buf input;
};

struct sender {
    struct engine *engine;
    const struct settings *settings;
    struct owners *owners;
    struct launcher *launcher;
    struct list attempts[ATTEMPT_STATES];
    bool may_have_work; /* an attempt was queued or has ended since sender_work() */
};

struct sender *sender_new(struct engine *engine, const struct settings *settings,
                          struct owners *owners, struct launcher *launcher)
{
    struct sender *sender = mem_zalloc(sizeof(*sender));

    *sender = (struct sender){
        .engine = engine, .settings = settings, .owners = owners, .launcher = launcher};
    return sender;
}

static struct holdings *holdings_of(const struct delivery_attempt *attempt)
{
    return owners_holdings(attempt->sender->owners, attempt->notification->owner);
}

bool sender_has_started(const struct delivery_attempt *attempt)
{
    return attempt->node.list == &attempt->sender->attempts[ATTEMPT_RUNNING];
}

static void attempt_free(struct delivery_attempt *attempt)
{
    if (sender_has_started(attempt)) {
        holdings_of(attempt)->deliveries--;
        launcher_forget(attempt->process);
        attempt->sender->may_have_work = true;
    }
    list_node_move(&attempt->node, NULL);
    draft_destroy(&attempt->command);
    buf_destroy(&attempt->input);
    free(attempt);
}

void sender_free(struct sender *sender)
{
    for (enum attempt_state state = 0; state < ATTEMPT_STATES; state++) {
        LIST_EACH (attempt, &sender->attempts[state], struct delivery_attempt, node.link)
            attempt_free(attempt);
    }
    free(sender);
}

struct delivery_attempt *sender_submit(struct sender *sender,
                                       const struct notification *notification, int number,
                                       attempt_ended *ended, void *context)
{
    struct delivery_attempt *attempt = mem_zalloc(sizeof(*attempt));

    *attempt = (struct delivery_attempt){.sender = sender,
                                         .notification = notification,
                                         .number = number,
                                         .ended = ended,
                                         .context = context};
    attempt->destination = target_destination(sender->engine, sender->settings, notification);
    sender->may_have_work = true;
    list_node_move(&attempt->node,
                   &sender->attempts[number == 1 ? ATTEMPT_FIRST_QUEUED : ATTEMPT_RETRY_QUEUED]);
    return attempt;
}

void sender_cancel(struct delivery_attempt *attempt)
{
    if (sender_has_started(attempt))
        launcher_stop(attempt->process);
    attempt_free(attempt);
}

/* For an attempt whose program did not start, or did not end by itself. */
static void describe_other_end(const struct run_status *status, struct attempt_failure *failure,
                               struct error *text)
{
    if (status->phase == PHASE_ENDED && status->end_cause != END_ERROR) {
        error_format(text, 0, status->end_cause == END_TIMEOUT ? "it timed out" : "it was stopped");
        return;
    }
    error_format(text, 0, "%s", status->message[0] ? status->message : "its supervisor died");
    /* A run file has no errno, only the message of run/child.c. */
    failure->lacks_program = text_starts_with(status->message, "cannot run ") &&
                             text_ends_with(status->message, strerror(ENOENT));
}

/* The second line of aecron-notify's output; see notify/main.c. */
static void read_http_numbers(const char *line, struct attempt_failure *failure)
{
    char *rest;

    failure->http_status = (int)strtol(line, &rest, 10);
    long seconds = strtol(rest, NULL, 10);
    failure->retry_after_ms = MIN(MAX(seconds, 0), INT32_MAX) * SECOND_MS;
}

static void describe_exit(const struct delivery_attempt *attempt, const struct run_status *status,
                          struct attempt_failure *failure, struct error *text)
{
    enum notifier_kind kind = target_unpack(attempt->notification->def).kind;
    struct buf output = {0};
    int64_t offset = 0;

    runfile_read_output(launcher_file(attempt->process), &offset, COMPLAINT_BYTES, &output);
    const char *complaint = buf_str(&output);
    int size = (int)strcspn(complaint, "\n");
    if (kind == NOTIFIER_MAIL && !status->signal)
        failure->sendmail_exit = status->exit_code;
    if (notifier_kind_is_url(kind))
        read_http_numbers(complaint + size, failure);
    if (failure->http_status)
        error_format(text, 0, "%.*s", size, complaint);
    else
        error_format(
            text, 0, "%s %d%s%.*s", status->signal ? "it was killed by signal" : "it exited with",
            status->signal ? status->signal : status->exit_code, size ? ": " : "", size, complaint);
    buf_destroy(&output);
}

static void on_process_ended(void *data, const struct run_status *status)
{
    struct delivery_attempt *attempt = data;
    attempt_ended *ended = attempt->ended;
    void *context = attempt->context;
    bool is_delivered = launcher_succeeded(status);
    struct error text;
    struct attempt_failure failure = {.text = text.text};

    if (!is_delivered && status->phase == PHASE_ENDED && status->end_cause == END_EXITED)
        describe_exit(attempt, status, &failure, &text);
    else if (!is_delivered)
        describe_other_end(status, &failure, &text);
    attempt_free(attempt);
    ended(context, is_delivered ? NULL : &failure);
}

static void start(struct delivery_attempt *attempt)
{
    struct sender *sender = attempt->sender;
    const struct notification *notification = attempt->notification;

    holdings_of(attempt)->deliveries++;
    list_node_move(&attempt->node, &sender->attempts[ATTEMPT_RUNNING]);
    target_command(sender->engine, sender->settings, notification, &attempt->command,
                   &attempt->input);
    /* Only the admin's requests may name a user. */
    bool names_user = draft_has(&attempt->command, FIELD_USER);
    /* The user who calls a shared URL is a stand-in, whom PAM's rules may well refuse. */
    bool has_stand_in = names_user && target_unpack(notification->def).kind != NOTIFIER_MAIL;
    struct run_request request = {.task = has_stand_in ? TASK_OWN_HELPER : TASK_HELPER,
                                  .owner = names_user ? OWNER_ADMIN : notification->owner,
                                  .name = notification->job,
                                  .attempt = attempt->number,
                                  .def = draft_def(&attempt->command),
                                  .input = buf_str(&attempt->input),
                                  .input_size = attempt->input.len};
    attempt->process = launcher_run(sender->launcher, &request, on_process_ended, attempt);
}

static bool may_start(const struct delivery_attempt *attempt, bool is_retry)
{
    uint32_t owner = attempt->notification->owner;
    struct running_attempts running = {.all = holdings_of(attempt)->deliveries};

    if (!backoff_may_start(owner, &running, is_retry))
        return false;
    LIST_EACH (other, &attempt->sender->attempts[ATTEMPT_RUNNING], struct delivery_attempt,
               node.link) {
        if (other->notification->owner != owner)
            continue;
        running.same_host += other->destination.host == attempt->destination.host;
        running.same_destination += other->destination.address == attempt->destination.address;
    }
    return backoff_may_start(owner, &running, is_retry);
}

static void start_queued(struct sender *sender, enum attempt_state state)
{
    LIST_EACH (attempt, &sender->attempts[state], struct delivery_attempt, node.link) {
        if (may_start(attempt, state == ATTEMPT_RETRY_QUEUED))
            start(attempt);
    }
}

void sender_work(struct sender *sender)
{
    if (!sender->may_have_work)
        return;
    sender->may_have_work = false;
    start_queued(sender, ATTEMPT_FIRST_QUEUED);
    start_queued(sender, ATTEMPT_RETRY_QUEUED);
}

bool sender_is_busy(const struct sender *sender)
{
    return sender->attempts[ATTEMPT_FIRST_QUEUED].count || sender->attempts[ATTEMPT_RUNNING].count;
}
