#include "unit/schedule/fixture.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"

static const struct {
    const char *name, *want;
} bad_names[] = {
    {"Berlin", "\"Europe/Berlin\"?"},
    {"Europe/Berln", "\"Europe/Berlin\"?"},
    {"europe/berlin", "\"Europe/Berlin\"?"},
    {"../zoneinfo/UTC", "unknown"},
    {"/etc/localtime", "unknown"},
    {"localtime", "unknown"},
    {"Europe", "unknown"},
    {"zone.tab", "unknown"},
    {"", "unknown"},
};

START_TEST(refuses_what_is_no_zone)
{
    struct error err;

    ck_assert_ptr_null(zones_get(fixture_zones, bad_names[_i].name, &err));
    assert_contains(err.text, bad_names[_i].want);
}
END_TEST

START_TEST(follows_the_host_and_leaves_tz_alone)
{
    struct wall winter = instant_of("2026-01-01");

    setenv("TZ", "Europe/Paris", 1);
    const struct zone *host = zone_of(NULL);
    ck_assert_int_eq(zone_offset(host, winter), HOUR_S);
    ck_assert_pstr_eq(getenv("TZ"), "Europe/Paris");
    ck_assert(!zones_refresh(fixture_zones));
    setenv("TZ", ":Europe/London", 1);
    ck_assert(zones_refresh(fixture_zones));
    ck_assert_str_eq(zone_name(host), "Europe/London");
    ck_assert_int_eq(zone_offset(host, winter), 0);
}
END_TEST

/* As `cp -p` does it: the inode and the times stay the same. */
static void overwrite_with_zone(int fd, const char *name)
{
    char *path = mem_printf("%s/%s", zones_directory(), name);
    struct buf content = {0};
    struct error err;

    ck_assert_msg(file_read(path, MIB, &content, &err), "%s", err.text);
    ck_assert_int_eq(pwrite(fd, content.data, content.len, 0), content.len);
    ck_assert_int_eq(futimens(fd, (struct timespec[2]){0}), 0);
    buf_destroy(&content);
    free(path);
}

START_TEST(sees_a_file_that_was_overwritten_in_place)
{
    int fd = memfd_create("zone", MFD_CLOEXEC);
    char *path = mem_printf("/proc/self/fd/%d", fd), *alias = mem_printf("/.%s", path);

    overwrite_with_zone(fd, "Asia/Tokyo");
    /* libc then holds the file under another name, as it does /etc/localtime while TZ is unset. */
    setenv("TZ", alias, 1);
    tzset();
    overwrite_with_zone(fd, "Asia/Dubai");
    struct offsets *offsets = offsets_new(path);
    ck_assert_int_eq(offsets_find(offsets, 20000 * DAY_S).offset, 4 * HOUR_S);
    offsets_free(offsets);
    free(alias);
    free(path);
    close(fd);
}
END_TEST

START_TEST(is_not_taken_for_utc_when_descriptors_run_out)
{
    const struct zone *zone = zone_of("Asia/Tokyo");
    struct wall later = instant_of("2040-01-01");
    struct rlimit limit;

    ck_assert_int_eq(zone_offset(zone, instant_of("2026-01-01")), 9 * HOUR_S);
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    int offset = zone_offset(zone, later);
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_eq(offset, 9 * HOUR_S);
}
END_TEST

START_TEST(is_as_short_as_is_clear)
{
    static const char *const wants[] = {"02:30", "Sun 02:30", "2027-03-28 02:30"};
    struct wall instant = instant_of("2027-03-28 02:30");
    struct phrase got = zone_casual(zone_of("UTC"), instant, wall_add(instant, -6 * DAY_MS * _i));

    ck_assert_str_eq(got.text, wants[_i]);
}
END_TEST

void add_zone_tests(TCase *tcase)
{
    suite_add_table(tcase, refuses_what_is_no_zone, bad_names);
    tcase_add_test(tcase, follows_the_host_and_leaves_tz_alone);
    tcase_add_test(tcase, sees_a_file_that_was_overwritten_in_place);
    tcase_add_test(tcase, is_not_taken_for_utc_when_descriptors_run_out);
    tcase_add_loop_test(tcase, is_as_short_as_is_clear, 0, 3);
}
