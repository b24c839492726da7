#include "daemon/persist/store_process.h"

#include <sys/socket.h>

static int spawn(void *context, char *const *arguments, struct error *err)
{
    struct store_process *process = context;
    struct helper_command command = {
        .name = WRITER_PROGRAM, .arguments = arguments, .socket_type = SOCK_STREAM};

    return helpers_start(process->helpers, &command, NULL, err);
}

static void pass_on(const struct store_process *process, enum store_answer answer,
                    const char *failure)
{
    process->listeners[answer].hear(process->listeners[answer].context, failure);
}

static void on_committed(void *context, const char *failure, bool damaged)
{
    struct store_process *process = context;

    process->met_damage = damaged;
    pass_on(process, STORE_ANSWER_COMMIT, failure);
}

static void on_stamped(void *context, const char *failure)
{
    pass_on(context, STORE_ANSWER_STAMP, failure);
}

static void on_pruned(void *context, const char *failure)
{
    pass_on(context, STORE_ANSWER_PRUNE, failure);
}

static void on_backed_up(void *context, const char *failure)
{
    pass_on(context, STORE_ANSWER_BACKUP, failure);
}

void store_process_init(struct store_process *process, aeEventLoop *loop, const char *state_dir,
                        struct helpers *helpers)
{
    static const struct writer_host host = {
        .spawn = spawn,
        .committed = on_committed,
        .stamped = on_stamped,
        .pruned = on_pruned,
        .backed_up = on_backed_up,
    };

    *process = (struct store_process){.helpers = helpers};
    process->writer = writer_new(loop, state_dir, &host, process);
}

void store_process_destroy(struct store_process *process)
{
    writer_free(process->writer);
}
