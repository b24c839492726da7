/* value.h - the forms of text values. Each function fails with the cause and the fix. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A job, lock or notifier: letters, digits and "._-". */
bool value_check_name(const char *value, struct error *err);

bool value_check_schedule(const char *value, struct error *err);
bool value_check_event(const char *value, struct error *err);
bool value_check_user(const char *value, struct error *err);
bool value_check_pair(const char *value, struct error *err);
bool value_check_hours(const char *value, struct error *err);
bool value_check_ionice(const char *value, struct error *err);
bool value_check_share(const char *value, struct error *err);
bool value_check_writable(const char *value, struct error *err);
bool value_check_hidden(const char *value, struct error *err);
bool value_check_address(const char *value, struct error *err);
bool value_check_queue(const char *value, struct error *err);

/* The message never repeats the URL, which may hold a token. */
bool value_check_url(const char *value, struct error *err);

/* "3-22" is from 03:00 until 22:00. It may pass midnight. */
bool value_parse_hours(const char *value, int *from, int *until, struct error *err);

/* "idle", "best-effort[:0-7]" or "realtime[:0-7]", as the kernel numbers them. */
bool value_parse_ionice(const char *value, int *class, int *level, struct error *err);

/* "50%" or "12.5%", in thousandths of a percent. */
bool value_parse_share(const char *value, int64_t *millipercent, struct error *err);
