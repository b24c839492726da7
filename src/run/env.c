#include "run/env.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/dotenv.h"
#include "job/variables.h"
#include "run/login/session.h"
#include "sys/file.h"

void env_add(struct env *env, const char *pair)
{
    *ARRAY_PUSH(env->pairs, env->count) = pair;
}

static void add_identity(struct env *env, const struct account *account)
{
    env_add(env, mem_printf("HOME=%s", account->home));
    env_add(env, mem_printf("USER=%s", account->name));
    env_add(env, mem_printf("LOGNAME=%s", account->name));
}

static void add_all(struct env *env, char **pairs)
{
    for (; pairs && *pairs; pairs++) {
        if (strchr(*pairs, '=') && !text_starts_with(*pairs, "NOTIFY_SOCKET="))
            env_add(env, *pairs);
    }
}

/* A user's own daemon stands for that user's session. Root's passes on nothing, whoever started it.
 */
static void add_own_session(struct env *env, const struct account *account)
{
    static const char *const names[] = {"PATH", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
                                        "SSH_AUTH_SOCK"};

    if (account->foreign || account->uid == 0)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            env_add(env, mem_printf("%s=%s", names[i], value));
    }
}

void env_add_inherited(struct env *env, const struct supervised_run *run)
{
    const char *lang = getenv("LANG"), *zone = getenv("TZ");

    add_identity(env, &run->account);
    env_add(env, mem_printf("SHELL=%s", run->job.shell ? run->job.shell : JOB_DEFAULT_SHELL));
    env_add(env, mem_printf("LANG=%s", lang && *lang ? lang : "C.UTF-8"));
    env_add(env, mem_printf("PATH=%s", job_default_path(&run->job)));
    if (zone)
        env_add(env, mem_printf("TZ=%s", zone));
    add_own_session(env, &run->account);
    if (run->container)
        add_all(env, environ);
    /* A container's HOME and USER are those of the daemon's user. */
    if (run->container && run->account.foreign)
        add_identity(env, &run->account);
    add_all(env, session_environment(run->session));
}

static void take_variable(void *env, struct dotenv_variable variable)
{
    env_add(env, variable.pair);
}

size_t env_file_limit(const struct supervised_run *run)
{
    int64_t share = run->request.env_file_limit;

    return (size_t)(share > 0 ? MIN(share, DOTENV_MAX_SIZE) : DOTENV_MAX_SIZE);
}

bool env_add_file(struct env *env, const char *path, size_t limit, struct error *err)
{
    struct buf file = {0};
    bool ok = (file_read(path, limit, &file, err) || error_set(err, "env_file: %s", err->text)) &&
              dotenv_load(&file, path, take_variable, env, err);

    buf_destroy(&file);
    return ok;
}

static void add_input(void *env, const char *pair, const char *job, int distance)
{
    (void)job, (void)distance;
    env_add(env, mem_printf(VARIABLES_PREFIX "%s", pair));
}

void env_add_own(struct env *env, const struct supervised_run *run)
{
    VALUES_EACH (pair, run->job.env)
        env_add(env, pair);
    variables_each(run->request.variables, add_input, env);
    env_add(env, mem_printf("AECRON_JOB=%s", run->request.name));
    env_add(env, mem_printf("AECRON_RUN_ID=%" PRId64, run->request.id));
    env_add(env, mem_printf("AECRON_ATTEMPT=%d", run->request.attempt));
    env_add(env, mem_printf("AECRON_SLOT=%s", run->request.slot));
    if (run->lease.latest.standing.fence)
        env_add(env, mem_printf("AECRON_FENCE=%" PRId64, run->lease.latest.standing.fence));
}

const char *env_get(const struct env *env, const char *name)
{
    size_t len = strlen(name);

    for (size_t i = env->count; i-- > 0;) {
        if (strncmp(env->pairs[i], name, len) == 0 && env->pairs[i][len] == '=')
            return env->pairs[i] + len + 1;
    }
    return NULL;
}

static int compare_names(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, "=") + 1);
}

/* The items point into one array of pairs, so their addresses tell which came later. */
static int by_name_then_latest(const void *left, const void *right)
{
    const char **a = *(const char **const *)left, **b = *(const char **const *)right;
    int request = compare_names(*a, *b);

    return request ? request : (a < b) - (a > b);
}

char **env_export(const struct env *env)
{
    const char ***sorted = mem_resize(NULL, env->count, sizeof(*sorted));
    char **winners = mem_zalloc((env->count + 1) * sizeof(*winners));
    size_t count = 0;

    for (size_t i = 0; i < env->count; i++)
        sorted[i] = &env->pairs[i];
    qsort(sorted, env->count, sizeof(*sorted), by_name_then_latest);
    for (size_t i = 0; i < env->count; i++) {
        if (count == 0 || compare_names(winners[count - 1], *sorted[i]) != 0)
            winners[count++] = (char *)*sorted[i];
    }
    free(sorted);
    return winners;
}
