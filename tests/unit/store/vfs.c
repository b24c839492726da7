/* The file layer, beside connections that go through SQLite's ordinary one as sqlite3(1) does. */
#include "store/vfs/vfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/units.h"
#include "sys/file.h"
#include "unit/store/fixture.h"

#define BLOCK_BYTES 4096
#define STEPS 120

/* The table `t` always holds rows whose sizes add up to `total`. */
struct vfs_rig {
    struct fixture fixture;
    char *path;
    sqlite3 *writer, *reader, *other;
    int64_t total;
    int64_t total_read; /* by the reader's open transaction, or -1 */
};

static void run_sql(sqlite3 *db, const char *text)
{
    ck_assert_msg(sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK, "%s: %s", text,
                  sqlite3_errmsg(db));
}

static sqlite3 *open_with(const char *path, const char *vfs)
{
    sqlite3 *db;

    ck_assert_int_eq(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, vfs),
                     SQLITE_OK);
    run_sql(db, "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0");
    return db;
}

/* The table is read afresh, and must be sound. */
static int64_t total_in(sqlite3 *db)
{
    sqlite3_stmt *statement;

    sqlite3_db_release_memory(db);
    ck_assert_int_eq(sqlite3_prepare_v2(db,
                                        "SELECT (SELECT total(length(x)) FROM t)"
                                        " FROM pragma_integrity_check WHERE integrity_check = 'ok'",
                                        -1, &statement, NULL),
                     SQLITE_OK);
    ck_assert_msg(sqlite3_step(statement) == SQLITE_ROW, "%s", sqlite3_errmsg(db));
    int64_t total = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return total;
}

static void rig_init(struct vfs_rig *rig)
{
    *rig = (struct vfs_rig){.total_read = -1};
    fixture_init(&rig->fixture);
    rig->path = mem_printf("%s/t.db", rig->fixture.directory);
    rig->reader = open_with(rig->path, vfs_name());
    run_sql(rig->reader, "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; CREATE TABLE t (x)");
    rig->writer = open_with(rig->path, vfs_name());
}

/* The last to close makes a checkpoint, and removes the journal. */
static void rig_destroy(struct vfs_rig *rig)
{
    sqlite3_close(rig->other);
    sqlite3_close(rig->writer);
    sqlite3_close(rig->reader);
    sqlite3 *db = open_with(rig->path, NULL);
    ck_assert_int_eq(total_in(db), rig->total);
    sqlite3_close(db);
    free(rig->path);
    fixture_destroy(&rig->fixture);
}

static void add_row(struct vfs_rig *rig, sqlite3 *db, int size, int (*step)(sqlite3_stmt *))
{
    char *text = mem_printf("BEGIN IMMEDIATE; INSERT INTO t VALUES (randomblob(%d))", size);
    sqlite3_stmt *commit;

    run_sql(db, text);
    sqlite3_prepare_v2(db, "COMMIT", -1, &commit, NULL);
    ck_assert_int_eq(step(commit), SQLITE_DONE);
    sqlite3_finalize(commit);
    rig->total += size;
    free(text);
}

static struct buf content_of(const struct vfs_rig *rig, const char *suffix)
{
    char *path = mem_printf("%s%s", rig->path, suffix);
    struct buf content = {0};
    struct error err;

    ck_assert(file_read(path, 64 * MIB, &content, &err));
    free(path);
    return content;
}

/* What a power cut would leave. */
static void check_copy(const struct vfs_rig *rig)
{
    static const char *const suffixes[] = {"-wal", ""};
    char *path = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct buf content = content_of(rig, suffixes[i]);
        free(path);
        path = mem_printf("%s.copy%s", rig->path, suffixes[i]);
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        ck_assert(file_write_fd(fd, content.data, content.len));
        close(fd);
        buf_destroy(&content);
    }
    sqlite3 *copy = open_with(path, NULL);
    ck_assert_int_eq(total_in(copy), rig->total);
    sqlite3_close(copy);
    free(path);
}

START_TEST(commits_write_whole_blocks_of_the_journal_and_leave_the_index_file_alone)
{
    struct vfs_rig rig;

    rig_init(&rig);
    struct buf before = content_of(&rig, "-shm");
    for (int i = 0; i < 200; i++) {
        add_row(&rig, rig.writer, 1 + i * 7, vfs_commit);
        struct buf journal = content_of(&rig, "-wal");
        ck_assert_int_eq(journal.len % BLOCK_BYTES, 0);
        buf_destroy(&journal);
    }
    ck_assert_int_eq(total_in(rig.reader), rig.total);
    struct buf after = content_of(&rig, "-shm");
    ck_assert(before.len == after.len && memcmp(before.data, after.data, before.len) == 0);
    buf_destroy(&before);
    buf_destroy(&after);
    rig_destroy(&rig);
}
END_TEST

/* The larger row fills more than one region of the index. */
START_TEST(what_another_program_commits_outlasts_our_last_checkpoint)
{
    struct vfs_rig rig;

    rig_init(&rig);
    add_row(&rig, rig.writer, _i ? 5 * MIB : 10, vfs_commit);
    ck_assert_int_eq(total_in(rig.reader), rig.total);
    rig.other = open_with(rig.path, NULL);
    add_row(&rig, rig.other, 20, sqlite3_step);
    rig_destroy(&rig);
}
END_TEST

static void toggle_read(struct vfs_rig *rig)
{
    run_sql(rig->reader, rig->total_read < 0 ? "BEGIN" : "ROLLBACK");
    rig->total_read = rig->total_read < 0 ? rig->total : -1;
}

static void take_step(struct vfs_rig *rig, uint64_t dice)
{
    sqlite3 *db = rig->other && dice / 16 % 2 ? rig->other : rig->writer;
    int size = 1 + (int)(dice / 32 % (dice >> 60 ? 3000 : 100000));

    switch (dice % 16) {
    case 0:
    case 1:
        toggle_read(rig);
        break;
    case 2:
    case 3:
        sqlite3_wal_checkpoint_v2(db, NULL,
                                  size % 2 ? SQLITE_CHECKPOINT_PASSIVE : SQLITE_CHECKPOINT_TRUNCATE,
                                  NULL, NULL);
        break;
    case 4:
        sqlite3_close(rig->writer);
        rig->writer = open_with(rig->path, vfs_name());
        break;
    case 5:
        check_copy(rig);
        break;
    case 6:
        add_row(rig, db, size, sqlite3_step);
        break;
    default:
        add_row(rig, db, size, vfs_commit);
    }
}

START_TEST(every_connection_sees_every_commit_whenever_another_program_joins)
{
    struct vfs_rig rig;

    rig_init(&rig);
    for (int step = 0; step < STEPS; step++) {
        if (step == _i * 9)
            rig.other = open_with(rig.path, NULL);
        take_step(&rig, hash_number(hash_number(0, (uint64_t)_i), (uint64_t)step));
        ck_assert_int_eq(total_in(rig.reader), rig.total_read < 0 ? rig.total : rig.total_read);
        if (rig.other)
            ck_assert_int_eq(total_in(rig.other), rig.total);
    }
    rig_destroy(&rig);
}
END_TEST

void vfs_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "vfs");

    tcase_add_test(tcase, commits_write_whole_blocks_of_the_journal_and_leave_the_index_file_alone);
    tcase_add_loop_test(tcase, what_another_program_commits_outlasts_our_last_checkpoint, 0, 2);
    tcase_add_loop_test(tcase, every_connection_sees_every_commit_whenever_another_program_joins, 0,
                        15);
}
