/* helpers.h - reading a text as a file, and its jobs and problems as text. */
#pragma once

#include "base/mem.h"
#include "base/text.h"
#include "config/jobfile.h"
#include "support/random.h"
#include "support/suite.h"

/* A file called "t", of the owner "me", read at the start of 2027. */
struct jobfile_options sample_options(enum file_format format);

struct run_result {
    struct jobfile file;
    struct buf jobs;     /* a line "NAME KEY=VALUE|KEY=VALUE|" for each good job */
    struct buf problems; /* a line for each */
};

void parsed_read_with(struct run_result *parsed, const struct jobfile_options *options,
                      const char *content, size_t size);
void parsed_read(struct run_result *parsed, enum file_format format, const char *text);
void parsed_destroy(struct run_result *parsed);

void describe_def(struct buf *out, const char *def);
void describe_problems(struct buf *out, const struct problems *problems);

void assert_holds(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
void add_repeated(struct buf *out, const char *text, size_t times);

/* Append pieces of a list, chosen at random. */
void add_random(struct buf *out, struct random *random, const char *const *pieces, size_t count,
                int64_t times);

void add_yaml_tests(Suite *suite);
void add_limit_tests(Suite *suite);
void add_crontab_tests(Suite *suite);
void add_settings_tests(Suite *suite);
void add_round_trip_tests(Suite *suite);
void add_file_tests(Suite *suite);

/* These need root, so each is a program of its own, which is skipped without it. */
void add_trust_tests(Suite *suite);
void add_spool_tests(Suite *suite);
