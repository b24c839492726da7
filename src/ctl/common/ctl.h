/* ctl.h - the context in which a command of aectl, crontab or at runs. */
#pragma once

#include "ctl/client/client.h"
#include "ctl/common/args.h"
#include "schedule/zone.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_NO_DAEMON,
    EXIT_TIMEOUT = 124, /* as timeout(1) has it */
};

struct ctl {
    struct args args;
    bool json;
    struct console console;
    struct ctl_client client;
    struct zones *zones;
    struct wall now;

    struct error err; /* empty if the failure has already been printed */
    int status;       /* the exit status; 0 derives it from the failure */
};

void ctl_init(struct ctl *ctl, const char *program);

/* Report a failure, release everything, and give the exit status. */
int ctl_finish(struct ctl *ctl, bool ok);

/* Fail with EXIT_USAGE. */
#define ctl_misuse(ctl, ...) ((ctl)->status = EXIT_USAGE, error_set(&(ctl)->err, __VA_ARGS__))

/* Fail with no message, because the output says why. */
bool ctl_fail_quietly(struct ctl *ctl, int status);

/* Print the failure in `err` and make the final status a failure, so that the command can go on
 * to its next item. False if the daemon is unreachable, and the command should stop. */
bool ctl_carry_on(struct ctl *ctl);

const char *ctl_flag(const struct ctl *ctl, const char *name);

/* Parse a flag's value. The result is left unchanged if the flag was not given. */
bool ctl_number_flag(struct ctl *ctl, const char *name, int64_t most, int64_t *number);
bool ctl_time_flag(struct ctl *ctl, const char *name, const struct zone *zone,
                   struct wall *instant);

/* The time zone of the user who runs the command. */
const struct zone *ctl_zone(struct ctl *ctl);

/* Parse a time from the daemon, alone or as a member of a map; 0 if it is absent. */
struct wall ctl_parse_instant(struct ctl *ctl, const char *text);
struct wall ctl_instant(struct ctl *ctl, const struct reply *map, const char *key);

/* For --json: print a reply as it is. False if `reply` is NULL. */
bool ctl_print_json(struct ctl *ctl, const struct reply *reply);

/* Warn on standard error if the daemon's history is incomplete or old. False if it gives no reply.
 */
bool ctl_check_history(struct ctl *ctl);
