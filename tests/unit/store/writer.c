/* The client against the real aecron-store, with this process in the place of the daemon. */
#include "store/writer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/connection.h"
#include "store/state.h"
#include "sys/file.h"
#include "unit/store/fixture.h"

enum answer_kind {
    COMMITTED,
    STAMPED,
    PRUNED,
    BACKED_UP,
    ANSWER_KINDS,
};

struct writer_rig {
    struct fixture fixture;
    aeEventLoop *loop;
    struct writer *writer;
    struct daemon_state state;
    pid_t pid;
    int spawns;

    bool cannot_spawn;
    char *version;     /* to pass instead of ours, or NULL */
    rlim_t file_limit; /* or 0 */

    int answers[ANSWER_KINDS];
    struct error failures[ANSWER_KINDS]; /* empty after a success */
    bool damaged;
};

static int spawn(void *context, char *const *arguments, struct error *err)
{
    struct writer_rig *rig = context;
    const char *build = getenv("AECRON_BUILD");
    int ends[2];

    if (rig->cannot_spawn) {
        error_format(err, 0, "no more processes");
        return -1;
    }
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    rig->spawns++;
    if ((rig->pid = fork()) == 0) {
        if (rig->file_limit)
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){rig->file_limit, rig->file_limit});
        dup2(ends[1], STDIN_FILENO);
        execl(mem_printf("%s/libexec/aecron/" WRITER_PROGRAM, build ? build : "."), WRITER_PROGRAM,
              rig->version ? rig->version : arguments[0], arguments[1], arguments[2], NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    return ends[0];
}

static void note(struct writer_rig *rig, enum answer_kind kind, const char *failure)
{
    rig->answers[kind]++;
    error_format(&rig->failures[kind], 0, "%s", failure ? failure : "");
}

static void committed(void *context, const char *failure, bool damaged)
{
    struct writer_rig *rig = context;

    note(rig, COMMITTED, failure);
    rig->damaged = damaged;
    rig->state.commits -= failure != NULL;
}

static void stamped(void *context, const char *failure)
{
    note(context, STAMPED, failure);
}

static void pruned(void *context, const char *failure)
{
    note(context, PRUNED, failure);
}

static void backed_up(void *context, const char *failure)
{
    note(context, BACKED_UP, failure);
}

static void rig_init(struct writer_rig *rig)
{
    static const struct writer_host host = {spawn, committed, stamped, pruned, backed_up};

    *rig = (struct writer_rig){.loop = aeCreateEventLoop(16), .state.marks.next_row_id = 1};
    fixture_init(&rig->fixture);
    rig->writer = writer_new(rig->loop, rig->fixture.directory, &host, rig);
}

static void rig_destroy(struct writer_rig *rig)
{
    writer_free(rig->writer);
    while (wait(NULL) > 0)
        continue;
    aeDeleteEventLoop(rig->loop);
    fixture_destroy(&rig->fixture);
}

/* Valid until the next call. */
static const char *in_directory(const struct writer_rig *rig, const char *name)
{
    static char path[128];

    snprintf(path, sizeof(path), "%s/%s", rig->fixture.directory, name);
    return path;
}

/* Wait for an answer, which must be a success or a failure that mentions `cause`. */
static void expect(struct writer_rig *rig, enum answer_kind kind, const char *cause)
{
    const char *failure = rig->failures[kind].text;

    while (rig->answers[kind] == 0)
        aeProcessEvents(rig->loop, AE_ALL_EVENTS);
    ck_assert_int_eq(rig->answers[kind]--, 1);
    ck_assert_msg(cause ? strstr(failure, cause) != NULL : !*failure, "got \"%s\"", failure);
}

static void send_batch(struct writer_rig *rig)
{
    rig->state.commits++;
    state_save(&rig->fixture.batch, &rig->state);
    writer_commit(rig->writer, &rig->fixture.batch, &(struct stamp){.commits = rig->state.commits});
    ck_assert(rig->answers[COMMITTED] == 0 && batch_size(&rig->fixture.batch) == 0);
}

static void commit(struct writer_rig *rig, const char *cause)
{
    struct error err;

    ck_assert_msg(store_share(rig->fixture.store, &err), "%s", err.text);
    send_batch(rig);
    expect(rig, COMMITTED, cause);
}

static void put_runs(struct writer_rig *rig, int count, int64_t output_bytes)
{
    while (count-- > 0) {
        struct row row = fixture_row(&rig->fixture, 1, RESULT_FAILED, rig->fixture.last_id + 1);
        row.output_bytes = output_bytes;
        fixture_put(&rig->fixture, row);
    }
}

static int64_t stamped_commits(const struct writer_rig *rig)
{
    struct stamp stamp;
    struct error err;
    bool found;

    ck_assert(stamp_read(in_directory(rig, STAMP_FILE), &stamp, &found, &err) && found);
    return stamp.commits;
}

START_TEST(a_large_batch_is_taken_while_the_process_is_stopped)
{
    struct writer_rig rig;

    rig_init(&rig);
    commit(&rig, NULL);
    kill(rig.pid, SIGSTOP);
    put_runs(&rig, 8, MIB);
    send_batch(&rig);
    aeProcessEvents(rig.loop, AE_ALL_EVENTS | AE_DONT_WAIT);
    ck_assert_int_eq(store_commits(rig.fixture.store), 1);
    kill(rig.pid, SIGTERM);
    kill(rig.pid, SIGCONT);
    expect(&rig, COMMITTED, NULL);
    ck_assert(store_commits(rig.fixture.store) == 2 && stamped_commits(&rig) == 2);
    ck_assert_int_eq(fixture_number(&rig.fixture, "SELECT sum(length(data)) FROM output"), 8 * MIB);
    rig_destroy(&rig);
}
END_TEST

START_TEST(each_request_fails_once_if_the_process_dies_and_the_next_starts_another)
{
    struct writer_rig rig;

    rig_init(&rig);
    commit(&rig, NULL);
    kill(rig.pid, SIGSTOP);
    put_runs(&rig, 1, _i * MIB);
    send_batch(&rig);
    writer_stamp(rig.writer, &(struct stamp){0});
    writer_prune(rig.writer, (struct wall){0}, MIB);
    writer_backup(rig.writer, in_directory(&rig, "copy"));
    kill(rig.pid, SIGKILL);
    for (enum answer_kind kind = 0; kind < ANSWER_KINDS; kind++)
        expect(&rig, kind, "ended before");
    commit(&rig, NULL);
    ck_assert(rig.spawns == 2 && store_commits(rig.fixture.store) == 2);
    rig_destroy(&rig);
}
END_TEST

START_TEST(a_process_that_cannot_start_or_is_of_another_version_fails_the_request)
{
    struct writer_rig rig;

    rig_init(&rig);
    rig.cannot_spawn = true;
    commit(&rig, "no more processes");
    rig.cannot_spawn = false;
    rig.version = "0.0/1";
    put_runs(&rig, 1, MIB);
    commit(&rig, "the running aecrond is 0.0/1; restart aecrond");
    rig.version = NULL;
    commit(&rig, NULL);
    rig_destroy(&rig);
}
END_TEST

START_TEST(a_database_with_another_count_of_commits_is_not_written)
{
    struct writer_rig rig;

    rig_init(&rig);
    commit(&rig, NULL);
    rig.state.commits += _i ? 1 : -1;
    commit(&rig, "has been overwritten");
    ck_assert(store_commits(rig.fixture.store) == 1 && stamped_commits(&rig) == 1 && !rig.damaged);
    rig_destroy(&rig);
}
END_TEST

static const char *const database_files[] = {"aecron.db", "aecron.db-wal", "aecron.db-shm"};

START_TEST(with_a_file_moved_away_only_the_stamp_is_written)
{
    struct writer_rig rig;
    struct error err;

    rig_init(&rig);
    commit(&rig, NULL);
    char *away = mem_strdup(in_directory(&rig, "away"));
    ck_assert_int_eq(rename(in_directory(&rig, database_files[_i]), away), 0);
    ck_assert(!store_share(rig.fixture.store, &err) && strstr(err.text, "has been moved"));
    send_batch(&rig);
    expect(&rig, COMMITTED, "has been moved");
    unlink(in_directory(&rig, STAMP_FILE));
    writer_stamp(rig.writer, &(struct stamp){.commits = 77});
    expect(&rig, STAMPED, NULL);
    ck_assert_int_eq(stamped_commits(&rig), 77);
    ck_assert_int_eq(rename(away, in_directory(&rig, database_files[_i])), 0);
    commit(&rig, NULL);
    free(away);
    rig_destroy(&rig);
}
END_TEST

START_TEST(a_commit_that_finds_no_room_leaves_nothing)
{
    struct writer_rig rig;

    rig_init(&rig);
    rig.file_limit = MIB;
    put_runs(&rig, 2, MIB);
    commit(&rig, "aecron.db: ");
    commit(&rig, NULL);
    ck_assert(rig.spawns == 1 && !rig.damaged);
    ck_assert_int_eq(fixture_number(&rig.fixture, "SELECT count(*) FROM runs"), 0);
    rig_destroy(&rig);
}
END_TEST

START_TEST(an_exclusive_connection_is_shared_once_there_is_room)
{
    struct rlimit plenty, none;
    struct writer_rig rig;
    struct error err;

    rig_init(&rig);
    store_disconnect(rig.fixture.store);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &plenty);
    none = (struct rlimit){16 * KIB, plenty.rlim_max};
    setrlimit(RLIMIT_FSIZE, &none);
    fixture_reopen(&rig.fixture);
    ck_assert(!store_share(rig.fixture.store, &err) && !store_is_damaged(rig.fixture.store));
    ck_assert_int_eq(fixture_number(&rig.fixture, "SELECT count(*) FROM jobs"), 3);
    setrlimit(RLIMIT_FSIZE, &plenty);
    commit(&rig, NULL);
    ck_assert_int_eq(store_commits(rig.fixture.store), 1);
    sql_run(rig.fixture.store, "DELETE FROM jobs", NO_VALUES);
    ck_assert(!store_check(rig.fixture.store, &err) && strstr(err.text, "readonly"));
    rig_destroy(&rig);
}
END_TEST

START_TEST(finishing_delivers_removes_and_hands_the_database_back)
{
    struct writer_rig rig;
    struct error err;

    rig_init(&rig);
    ck_assert(stamp_write(in_directory(&rig, "doomed"), &(struct stamp){0}, false, &err));
    ck_assert(store_share(rig.fixture.store, &err));
    put_runs(&rig, 1, MIB);
    send_batch(&rig);
    writer_stamp(rig.writer, &(struct stamp){0});
    writer_remove(rig.writer, in_directory(&rig, "doomed"));
    writer_finish(rig.writer);
    ck_assert(rig.answers[COMMITTED] == 1 && rig.answers[STAMPED] == 1);
    ck_assert_int_ne(access(in_directory(&rig, "doomed"), F_OK), 0);
    expect(&rig, COMMITTED, NULL);
    put_runs(&rig, 1, 0);
    ck_assert_int_eq(fixture_number(&rig.fixture, "SELECT count(*) FROM runs"), 2);
    commit(&rig, NULL);
    ck_assert_int_eq(rig.spawns, 2);
    rig_destroy(&rig);
}
END_TEST

START_TEST(pruning_and_a_backup_end_under_a_stream_of_commits)
{
    struct writer_rig rig;
    struct error err;
    bool damaged;

    rig_init(&rig);
    put_runs(&rig, 2000, KIB);
    commit(&rig, NULL);
    writer_prune(rig.writer, (struct wall){0}, 100 * MIB);
    writer_backup(rig.writer, in_directory(&rig, "stopped"));
    writer_stop_pruning(rig.writer);
    writer_stop_backup(rig.writer);
    writer_prune(rig.writer, (struct wall){1001}, 100 * MIB);
    writer_backup(rig.writer, in_directory(&rig, "copy"));
    while (!rig.answers[PRUNED] || !rig.answers[BACKED_UP]) {
        put_runs(&rig, 1, 10);
        commit(&rig, NULL);
    }
    writer_finish(rig.writer);
    expect(&rig, PRUNED, NULL);
    expect(&rig, BACKED_UP, NULL);
    ck_assert_int_eq(fixture_number(&rig.fixture, "SELECT min(id) FROM runs"), 1001);
    ck_assert_int_ne(access(in_directory(&rig, "backup.partial"), F_OK), 0);
    struct store *copy = store_open(in_directory(&rig, "copy"), STORE_USED, &damaged, &err);
    ck_assert(copy && store_verify(copy) && store_commits(copy) >= 1);
    store_close(copy);
    rig_destroy(&rig);
}
END_TEST

START_TEST(damage_that_pruning_meets_fails_the_next_commit)
{
    struct writer_rig rig;

    rig_init(&rig);
    put_runs(&rig, 10, 0);
    fixture_commit(&rig.fixture);
    sql_script(rig.fixture.store, "UPDATE runs SET era = 'after all numbers'");
    writer_prune(rig.writer, (struct wall){0}, MIB);
    expect(&rig, PRUNED, "malformed");
    commit(&rig, "malformed");
    ck_assert(rig.damaged);
    rig_destroy(&rig);
}
END_TEST

START_TEST(an_emptied_database_is_damaged_and_keeps_its_journal)
{
    struct writer_rig rig;

    rig_init(&rig);
    ck_assert_int_eq(truncate(rig.fixture.path, 0), 0);
    commit(&rig, "emptied");
    ck_assert(rig.damaged && connection_file_size(in_directory(&rig, "aecron.db-wal")) > 0);
    rig_destroy(&rig);
}
END_TEST

static pid_t holder_of(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

    ck_assert_int_eq(fcntl(fd, F_GETLK, &lock), 0);
    return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

/* A daemon that has made one commit, and is stopped with its aecron-store. */
static pid_t start_other_daemon(struct writer_rig *rig)
{
    pid_t daemon = fork();

    if (daemon == 0) {
        int fd = open(in_directory(rig, WRITER_LOCK_FILE), O_RDWR | O_CREAT, 0600);
        fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1});
        send_batch(rig);
        expect(rig, COMMITTED, NULL);
        kill(rig->pid, SIGSTOP);
        for (;;)
            raise(SIGSTOP);
    }
    ck_assert_int_eq(waitpid(daemon, NULL, WUNTRACED), daemon);
    return daemon;
}

START_TEST(the_process_dies_with_its_daemon_and_never_writes_beside_another)
{
    struct writer_rig rig;

    rig_init(&rig);
    store_disconnect(rig.fixture.store);
    pid_t daemon = start_other_daemon(&rig);
    int fd = open(in_directory(&rig, WRITER_LOCK_FILE), O_RDWR | O_CLOEXEC);
    ck_assert_int_ne(holder_of(fd, 1), 0);
    writer_stamp(rig.writer, &(struct stamp){0});
    writer_finish(rig.writer);
    expect(&rig, STAMPED, "another aecrond");
    kill(daemon, SIGKILL);
    writer_wait_gone(rig.fixture.directory);
    ck_assert(holder_of(fd, 1) == 0 && stamped_commits(&rig) == 1);
    close(fd);
    rig_destroy(&rig);
}
END_TEST

static int64_t proc_number(pid_t pid, const char *file, const char *key)
{
    char *path = mem_printf("/proc/%d/%s", (int)pid, file);
    struct buf text = {0};
    struct error err;

    ck_assert_msg(file_read(path, MIB, &text, &err), "%s", err.text);
    int64_t number = strtoll(strstr(text.data, key) + strlen(key), NULL, 10);
    buf_destroy(&text);
    free(path);
    return number;
}

static void run_once(struct writer_rig *rig, const struct entry *entry)
{
    static const char line[] = "backup: 1204 files, 38.2 MB, nothing changed\n";
    struct batch *batch = &rig->fixture.batch;
    int64_t slot_ms = 20000 * DAY_MS + rig->fixture.last_id * MINUTE_MS;
    struct change change = {.row = fixture_row(&rig->fixture, 1, RESULT_CLAIMED, slot_ms)};

    state_save_job(batch, entry);
    history_apply(batch, &change);
    commit(rig, NULL);
    change.row.result = RESULT_OK;
    change.row.due = change.row.started = change.row.finished = change.row.slot;
    change.row.output_bytes = sizeof(line) - 1;
    state_save_job(batch, entry);
    history_apply(batch, &change);
    history_put_output(batch, change.row.id, 0, 0, line, sizeof(line) - 1);
    commit(rig, NULL);
}

/* The bytes that are passed to write(), with the padding of the journal, are the same on any file
 * system. Enough runs are made for checkpoints to count. */
START_TEST(a_lone_run_writes_little)
{
    enum {
        RUNS = 300
    };
    struct registry registry = {0};
    struct entry *entry = registry_add(&registry, OWNER_ADMIN, named_def_new("one", ""));
    struct writer_rig rig;

    rig_init(&rig);
    entry->id = 1;
    entry_activity(entry);
    put_runs(&rig, 20000, 40);
    commit(&rig, NULL);
    commit(&rig, NULL);
    int64_t before = proc_number(rig.pid, "io", "wchar:");
    for (int i = 0; i < RUNS; i++)
        run_once(&rig, entry);
    ck_assert_int_lt((proc_number(rig.pid, "io", "wchar:") - before) / RUNS, 12000);
    registry_destroy(&registry);
    rig_destroy(&rig);
}
END_TEST

void writer_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "writer");

    tcase_add_test(tcase, a_large_batch_is_taken_while_the_process_is_stopped);
    tcase_add_loop_test(
        tcase, each_request_fails_once_if_the_process_dies_and_the_next_starts_another, 0, 2);
    tcase_add_test(tcase, a_process_that_cannot_start_or_is_of_another_version_fails_the_request);
    tcase_add_loop_test(tcase, a_database_with_another_count_of_commits_is_not_written, 0, 2);
    suite_add_table(tcase, with_a_file_moved_away_only_the_stamp_is_written, database_files);
    tcase_add_test(tcase, a_commit_that_finds_no_room_leaves_nothing);
    tcase_add_test(tcase, an_exclusive_connection_is_shared_once_there_is_room);
    tcase_add_test(tcase, finishing_delivers_removes_and_hands_the_database_back);
    tcase_add_test(tcase, pruning_and_a_backup_end_under_a_stream_of_commits);
    tcase_add_test(tcase, damage_that_pruning_meets_fails_the_next_commit);
    tcase_add_test(tcase, an_emptied_database_is_damaged_and_keeps_its_journal);
    tcase_add_test(tcase, the_process_dies_with_its_daemon_and_never_writes_beside_another);
    tcase_add_test(tcase, a_lone_run_writes_little);
}
