/* What is kept of the output, and what a reader sees meanwhile. */
#include <sys/resource.h>

#include "cases.h"
#include "rig.h"
#include "run/capture.h"
#include "support/random.h"

/* The output that the tests below use is this for ever. Its period divides no ring's size. */
#define PATTERN "abcdefghijklmnopqrstuv"

static char byte_at(int64_t offset)
{
    return (PATTERN "\n")[offset % (int64_t)sizeof(PATTERN)];
}

static const char *print_pattern(int size)
{
    return rig_printf("yes " PATTERN " | head -c %d; exit 4", size);
}

/* Read on from `*offset`, and check each byte against its place. Returns how many there were. */
static int64_t check_next(int fd, int64_t *offset, size_t limit)
{
    struct buf got = {0};
    size_t right = 0;

    runfile_read_output(fd, offset, limit, &got);
    while (right < got.len && got.data[right] == byte_at(*offset + (int64_t)right))
        right++;
    ck_assert_uint_eq(right, got.len);
    ck_assert_uint_le(got.len, limit);
    *offset += (int64_t)right;
    buf_destroy(&got);
    return (int64_t)right;
}

static int64_t check_all(int fd, size_t limit)
{
    int64_t offset = 0, sum = 0;

    for (int64_t got; (got = check_next(fd, &offset, limit)) > 0;)
        sum += got;
    return sum;
}

START_TEST(head_and_tail_are_exact_for_any_writes)
{
    struct random random = {(uint64_t)_i};
    struct trial trial = {.file = rig_request((struct run_request){.def = ""})};
    const struct extent *kept = &trial.status.output;
    int64_t room = _i < 4 ? _i : random_between(&random, 4, 300), total = 0;
    struct capture capture = capture_plan((size_t)lseek(trial.file, 0, SEEK_END), room);
    char chunk[400];

    for (int round = 0; round < 30; round++) {
        int64_t size = random_between(&random, 1, random_one_in(&random, 5) ? 400 : 30);
        for (int64_t i = 0; i < size; i++)
            chunk[i] = byte_at(total++);
        capture_add(trial.file, &capture, chunk, (size_t)size);
        ck_assert(runfile_read_status(trial.file, &trial.status));
        ck_assert_int_eq(kept->total, total);
        ck_assert_int_eq(kept->head, MIN(total, room / 2));
        ck_assert_int_eq(runfile_kept_bytes(&trial.status), MIN(total, room));
        ck_assert_int_eq(check_all(trial.file, (size_t)random_between(&random, 20, 400)),
                         MIN(total, room));
    }
}
END_TEST

START_TEST(live_reader_never_sees_a_torn_ring)
{
    struct trial trial =
        trial_prepare(DEF("command", print_pattern(40000000), "max_output", "200K"));
    int64_t offset = 0;

    trial_go(&trial);
    do {
        check_next(trial.file, &offset, 60000);
        ck_assert(runfile_read_status(trial.file, &trial.status));
    } while (trial.status.phase != PHASE_ENDED);
    ck_assert_int_eq(trial.status.output.total, 40000000);
    ck_assert_int_eq(check_all(trial.file, MIB), 200 * KIB);
}
END_TEST

START_TEST(full_disk_only_drops_output)
{
    struct trial trial = trial_prepare(DEF("command", print_pattern(2000000)));
    const struct extent *kept = &trial.status.output;

    trial_waiting_child(&trial);
    ck_assert_int_eq(
        prlimit(trial_supervisor(&trial), RLIMIT_FSIZE, &(struct rlimit){200000, 200000}, NULL), 0);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.exit_code, 4);
    ck_assert_int_eq(kept->total, 2000000);
    ck_assert(kept->head > 100000 && kept->head < 200000);
    ck_assert_int_eq(check_all(trial.file, MIB), kept->head + kept->tail);
}
END_TEST

START_TEST(background_process_lives_on_and_can_write)
{
    struct trial trial =
        trial_prepare(DEF("command", "(until [ -e release ]; do sleep 0.01; done; "
                                     "head -c 500000 /dev/zero && echo $$ >done) & echo early"));
    pid_t supervisor = trial_supervisor(&trial);

    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.exit_code, 0);
    ck_assert_str_eq(trial.output, "early\n");
    WAIT_UNTIL(rig_process_has_ended(supervisor));
    rig_write("release", "", 0644);
    ck_assert_int_gt(rig_read_pid("done"), 0);
}
END_TEST

START_TEST(flood_in_the_background_does_not_hold_the_run)
{
    struct trial trial = trial_run(DEF("command", "timeout 100 yes & echo $! >pid"));

    ck_assert_int_eq(kill(rig_read_pid("pid"), SIGTERM), 0);
    ck_assert_int_eq(trial.status.exit_code, 0);
}
END_TEST

void add_output(TCase *tcase)
{
    tcase_add_loop_test(tcase, head_and_tail_are_exact_for_any_writes, 0, 16);
    tcase_add_test(tcase, live_reader_never_sees_a_torn_ring);
    tcase_add_test(tcase, full_disk_only_drops_output);
    tcase_add_test(tcase, background_process_lives_on_and_can_write);
    tcase_add_test(tcase, flood_in_the_background_does_not_hold_the_run);
}
