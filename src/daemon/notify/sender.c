#include "daemon/notify/sender.h"

#include "daemon/notify/target.h"
#include "engine/backoff.h"

/* How much of a failed notifier's output goes into the reason. */
#define COMPLAINT_BYTES 200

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

static char *describe_failure(const struct process *process, const struct run_status *status)
{
    struct buf output = {0};
    int64_t offset = 0;

    if (status->phase != PHASE_ENDED || status->end_cause == END_ERROR)
        return mem_strdup(status->message[0] ? status->message : "its supervisor died");
    if (status->end_cause != END_EXITED)
        return mem_strdup(status->end_cause == END_TIMEOUT ? "it timed out" : "it was stopped");
    runfile_read_output(launcher_file(process), &offset, COMPLAINT_BYTES, &output);
    char *failure =
        mem_printf("%s %d%s%.*s", status->signal ? "it was killed by signal" : "it exited with",
                   status->signal ? status->signal : status->exit_code, output.len ? ": " : "",
                   (int)strcspn(buf_str(&output), "\n"), buf_str(&output));
    buf_destroy(&output);
    return failure;
}

static void on_process_ended(void *data, const struct run_status *status)
{
    struct delivery_attempt *attempt = data;
    attempt_ended *ended = attempt->ended;
    void *context = attempt->context;
    char *failure = launcher_succeeded(status) ? NULL : describe_failure(attempt->process, status);

    attempt_free(attempt);
    ended(context, failure);
    free(failure);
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
    struct run_request request = {.task = TASK_HELPER,
                                  .owner = names_user ? OWNER_ADMIN : notification->owner,
                                  .name = notification->job,
                                  .attempt = attempt->number,
                                  .def = draft_def(&attempt->command),
                                  .input = buf_str(&attempt->input),
                                  .input_size = attempt->input.len};
    attempt->process = launcher_run(sender->launcher, &request, on_process_ended, attempt);
}

static void start_queued(struct sender *sender, enum attempt_state state)
{
    LIST_EACH (attempt, &sender->attempts[state], struct delivery_attempt, node.link) {
        if (backoff_may_start(attempt->notification->owner, holdings_of(attempt)->deliveries,
                              state == ATTEMPT_RETRY_QUEUED))
            start(attempt);
    }
}

void sender_work(struct sender *sender)
{
    start_queued(sender, ATTEMPT_FIRST_QUEUED);
    start_queued(sender, ATTEMPT_RETRY_QUEUED);
}

bool sender_is_busy(const struct sender *sender)
{
    return sender->attempts[ATTEMPT_FIRST_QUEUED].count || sender->attempts[ATTEMPT_RUNNING].count;
}
