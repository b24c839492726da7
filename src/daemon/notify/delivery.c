#include "daemon/notify/delivery.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/common/owners.h"
#include "daemon/exec/launcher.h"
#include "daemon/notify/target.h"
#include "daemon/observe/health.h"
#include "daemon/observe/textfile.h"
#include "daemon/server/server.h"

#define FIRST_RETRY_MS SECOND_MS
#define LONGEST_RETRY_MS (10 * MINUTE_MS)
#define GIVE_UP_MS (3 * DAY_MS)

/* Each owner has these to itself. */
#define ADMIN_AT_ONCE 16
#define USER_AT_ONCE 2
#define ADMIN_MAX_BYTES (64 * MIB)
#define USER_MAX_BYTES (8 * MIB)
#define CHANNEL_MAX_LETTERS 1000

struct held {
    struct link link;
    struct notification letter; /* it points into `bytes` */
    size_t size;
    char bytes[];
};

struct channel {
    uint64_t key;
    struct daemon *daemon;
    struct list letters; /* never empty */
    const void *tester;
    struct process *process;
    struct draft command; /* the process borrows these two */
    struct buf input;
    aeTimeEventId timer;
    int failures;
    char *failure;         /* of the last try */
    struct list_node node; /* in one of the courier's lists, unless it waits for its timer */
    struct link test_link;
    UT_hash_handle hh;
};

struct courier {
    struct channel *channels;
    struct list unsaved, fresh, retries, sending, tests;
    int64_t last_id;
};

void delivery_init(struct daemon *daemon)
{
    daemon->courier = mem_zalloc(sizeof(*daemon->courier));
}

static struct held *head(const struct channel *channel)
{
    return CONTAINER_OF(channel->letters.first, struct held, link);
}

static void release(struct channel *channel, struct held *held)
{
    owners_usage(channel->daemon, held->letter.owner)->letter_bytes -= (int64_t)held->size;
    list_remove(&channel->letters, &held->link);
    free(held);
}

static void channel_free(struct channel *channel)
{
    struct courier *courier = channel->daemon->courier;

    LIST_EACH (held, &channel->letters, struct held, link)
        release(channel, held);
    aeDeleteTimeEvent(channel->daemon->loop, channel->timer);
    list_node_move(&channel->node, NULL);
    if (channel->tester)
        list_remove(&courier->tests, &channel->test_link);
    else
        HASH_DELETE(hh, courier->channels, channel);
    draft_destroy(&channel->command);
    buf_destroy(&channel->input);
    free(channel->failure);
    free(channel);
}

void delivery_destroy(struct daemon *daemon)
{
    struct courier *courier = daemon->courier;

    for (struct channel *channel = courier->channels, *next; channel; channel = next) {
        next = channel->hh.next;
        channel_free(channel);
    }
    free(courier);
}

static const char *keep(char **place, const void *data, size_t size)
{
    char *kept = *place;

    *place = mempcpy(kept, data, size);
    return kept;
}

static struct held *copy(const struct notification *letter)
{
    size_t job = strlen(letter->job) + 1, label = strlen(letter->label) + 1,
           def = def_size(letter->def);
    size_t size = sizeof(struct held) + job + label + def + letter->input_size;
    struct held *held = mem_resize(NULL, size, 1);
    char *place = held->bytes;

    *held = (struct held){.letter = *letter, .size = size};
    held->letter.job = keep(&place, letter->job, job);
    held->letter.label = keep(&place, letter->label, label);
    held->letter.def = keep(&place, letter->def, def);
    held->letter.input = keep(&place, letter->input, letter->input_size);
    return held;
}

static struct channel *hold(struct daemon *daemon, const struct notification *letter,
                            const void *tester)
{
    struct courier *courier = daemon->courier;
    struct channel *channel = NULL;
    struct held *held = copy(letter);

    if (!tester)
        HASH_FIND(hh, courier->channels, &letter->channel, sizeof(letter->channel), channel);
    if (!channel) {
        channel = mem_zalloc(sizeof(*channel));
        *channel = (struct channel){.key = letter->channel, .daemon = daemon, .tester = tester};
        if (tester)
            list_append(&courier->tests, &channel->test_link);
        else
            HASH_ADD(hh, courier->channels, key, sizeof(channel->key), channel);
        list_node_move(&channel->node, tester ? &courier->fresh : &courier->unsaved);
    }
    owners_usage(daemon, letter->owner)->letter_bytes += (int64_t)held->size;
    list_append(&channel->letters, &held->link);
    courier->last_id = MAX(courier->last_id, letter->id);
    return channel;
}

static void take_saved(void *context, const struct notification *letter)
{
    hold(context, letter, NULL);
}

void delivery_load(struct daemon *daemon)
{
    outbox_each(daemon->store, take_saved, daemon);
}

void delivery_save_all(struct daemon *daemon)
{
    for (const struct channel *channel = daemon->courier->channels; channel;
         channel = channel->hh.next) {
        LIST_EACH (held, &channel->letters, struct held, link)
            outbox_put(daemon->store, &held->letter);
    }
}

static void log_about(struct daemon *daemon, const struct notification *letter, const char *what,
                      const char *why)
{
    struct reference reference;

    owners_reference(daemon, OWNER_ADMIN, letter->owner, letter->job, &reference);
    log_write(LOG_LEVEL_WARNING, reference.text, "an alert to %s %s: %s", letter->label, what, why);
}

static void discard(struct channel *channel, struct held *held)
{
    outbox_drop(channel->daemon->store, held->letter.id);
    release(channel, held);
    textfile_outdated(channel->daemon);
}

void delivery_post(struct daemon *daemon, const struct notification *letter, const void *tester)
{
    int64_t most_bytes = letter->owner == OWNER_ADMIN ? ADMIN_MAX_BYTES : USER_MAX_BYTES;
    const struct usage *usage = owners_usage(daemon, letter->owner);
    struct notification dated = *letter;

    dated.id = daemon->courier->last_id + 1;
    dated.created = aeWallNow(daemon->loop);
    struct channel *channel = hold(daemon, &dated, tester);
    if (tester)
        return;
    outbox_put(daemon->store, &dated);
    /* The first letter may be on its way, and the last is the news. One that has no backlog of its
     * own is never pushed out by another's. */
    while (channel->letters.count > 2 &&
           (channel->letters.count > CHANNEL_MAX_LETTERS || usage->letter_bytes > most_bytes)) {
        log_about(daemon, letter, "was dropped", "too many are waiting");
        discard(channel, CONTAINER_OF(channel->letters.first->next, struct held, link));
    }
    if (usage->letter_bytes > 2 * most_bytes && !channel->process) {
        log_about(daemon, letter, "was dropped", "the outbox is full");
        discard(channel, head(channel));
        if (channel->letters.count == 0)
            channel_free(channel);
    }
}

void delivery_commit_ended(struct daemon *daemon)
{
    LIST_EACH (channel, &daemon->courier->unsaved, struct channel, node.link)
        list_node_move(&channel->node, &daemon->courier->fresh);
}

static int64_t on_retry(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct channel *channel = data;

    (void)loop, (void)id;
    channel->timer = 0;
    list_node_move(&channel->node, &channel->daemon->courier->retries);
    return AE_NOMORE;
}

/* A test has got through, so the letters that wait for the same notifier need wait no longer. */
static void end_backoff(struct daemon *daemon, const struct notification *test)
{
    for (struct channel *channel = daemon->courier->channels; channel; channel = channel->hh.next) {
        const struct notification *letter = &head(channel)->letter;
        if (channel->timer && letter->owner == test->owner && strcmp(letter->job, test->job) == 0 &&
            strcmp(letter->label, test->label) == 0) {
            aeDeleteTimeEvent(daemon->loop, channel->timer);
            on_retry(daemon->loop, 0, channel);
        }
    }
}

/* NULL if it was delivered. */
static char *describe_failure(const struct process *process, const struct run_status *progress)
{
    struct buf said = {0};
    int64_t offset = 0;

    if (progress->phase != PHASE_ENDED || progress->ending == ENDING_ERROR)
        return mem_strdup(progress->message[0] ? progress->message : "its supervisor died");
    if (progress->ending != ENDING_EXITED)
        return mem_strdup("it timed out");
    if (progress->exit_code == 0)
        return NULL;
    runfile_read_output(launcher_file(process), &offset, 200, &said);
    char *failure =
        mem_printf("%s %d%s%.*s", progress->signal ? "it was killed by signal" : "it exited with",
                   progress->signal ? progress->signal : progress->exit_code, said.len ? ": " : "",
                   (int)strcspn(buf_str(&said), "\n"), buf_str(&said));
    buf_destroy(&said);
    return failure;
}

static void stop_sending(struct channel *channel)
{
    owners_usage(channel->daemon, head(channel)->letter.owner)->deliveries--;
    launcher_free(channel->process, false);
    channel->process = NULL;
    draft_destroy(&channel->command);
    buf_destroy(&channel->input);
    list_node_move(&channel->node, NULL);
}

static void on_tried(struct daemon *daemon, void *context, const struct run_status *progress)
{
    struct channel *channel = context;
    const struct notification *letter = &head(channel)->letter;

    free(channel->failure);
    channel->failure = describe_failure(channel->process, progress);
    channel->failures = channel->failure ? channel->failures + 1 : 0;
    stop_sending(channel);
    if (channel->tester) {
        if (!channel->failure)
            end_backoff(daemon, letter);
        server_wake(daemon);
        return;
    }
    bool expired =
        channel->failures > 10 && aeWallNow(daemon->loop).ms - letter->created.ms > GIVE_UP_MS;
    if (channel->failures == 1 || expired)
        log_about(daemon, letter, expired ? "was given up" : "failed, and will be tried again",
                  channel->failure);
    if (!channel->failure || expired)
        discard(channel, head(channel));
    if (channel->letters.count == 0)
        channel_free(channel);
    else if (!channel->failure || expired)
        list_node_move(&channel->node, &daemon->courier->unsaved);
    else
        channel->timer = aeCreateTimeEvent(
            daemon->loop, MIN(FIRST_RETRY_MS << MIN(channel->failures - 1, 20), LONGEST_RETRY_MS),
            on_retry, channel, NULL);
}

static void start_sending(struct channel *channel)
{
    struct daemon *daemon = channel->daemon;
    const struct notification *letter = &head(channel)->letter;
    struct draft *command = &channel->command;

    owners_usage(daemon, letter->owner)->deliveries++;
    list_node_move(&channel->node, &daemon->courier->sending);
    envelope_open(daemon, letter, command, &channel->input);
    struct run_request order = {.task = TASK_HELPER,
                                .owner =
                                    draft_has(command, FIELD_USER) ? OWNER_ADMIN : letter->owner,
                                .name = letter->job,
                                .attempt = channel->failures + 1,
                                .def = draft_def(command),
                                .input = buf_str(&channel->input),
                                .input_size = channel->input.len};
    channel->process = launcher_run(daemon, &order, on_tried, channel);
}

static void send_from(struct daemon *daemon, struct list *queue)
{
    LIST_EACH (channel, queue, struct channel, node.link) {
        const struct notification *letter = &head(channel)->letter;
        const struct usage *usage = owners_usage(daemon, letter->owner);
        int64_t most = letter->owner == OWNER_ADMIN ? ADMIN_AT_ONCE : USER_AT_ONCE;
        /* Retries to a notifier that hangs leave room for the others. */
        if (usage->deliveries < (queue == &daemon->courier->retries ? most / 2 : most))
            start_sending(channel);
    }
}

void delivery_work(struct daemon *daemon)
{
    send_from(daemon, &daemon->courier->fresh);
    send_from(daemon, &daemon->courier->retries);
}

bool delivery_has_fresh_letters(const struct daemon *daemon)
{
    const struct courier *courier = daemon->courier;

    return courier->unsaved.count || courier->fresh.count || courier->sending.count;
}

int64_t delivery_backlog(const struct daemon *daemon, uint32_t viewer, bool everybody)
{
    int64_t count = 0;

    for (const struct channel *channel = daemon->courier->channels; channel;
         channel = channel->hh.next)
        count += health_sees(viewer, everybody, head(channel)->letter.owner)
                     ? (int64_t)channel->letters.count
                     : 0;
    return count;
}

void delivery_each_trouble(const struct daemon *daemon,
                           void (*visit)(void *context, const char *job, uint32_t owner,
                                         const char *trouble),
                           void *context)
{
    struct error trouble;

    for (const struct channel *channel = daemon->courier->channels; channel;
         channel = channel->hh.next) {
        const struct notification *letter = &head(channel)->letter;
        if (!channel->failure)
            continue;
        error_format(&trouble, 0, "Delivery to %s has failed (%s); %zu waiting, to be tried again",
                     letter->label, channel->failure, channel->letters.count);
        visit(context, letter->job, letter->owner, trouble.text);
    }
}

bool delivery_test_is_over(const struct daemon *daemon, const void *tester)
{
    LIST_EACH (channel, &daemon->courier->tests, struct channel, test_link) {
        if (channel->tester == tester && channel->node.list)
            return false;
    }
    return true;
}

size_t delivery_each_trial(const struct daemon *daemon, const void *tester,
                           void (*visit)(void *context, const char *label, const char *failure),
                           void *context)
{
    size_t count = 0;

    LIST_EACH (channel, &daemon->courier->tests, struct channel, test_link) {
        if (channel->tester == tester) {
            visit(context, head(channel)->letter.label, channel->failure);
            count++;
        }
    }
    return count;
}

void delivery_end_test(struct daemon *daemon, const void *tester)
{
    LIST_EACH (channel, &daemon->courier->tests, struct channel, test_link) {
        if (channel->tester != tester)
            continue;
        if (channel->process) {
            launcher_stop(channel->process);
            stop_sending(channel);
        }
        channel_free(channel);
    }
}
