/* args.h - split a command line into flags and words. Pure. */
#pragma once

#include "base/buf.h"
#include "job/field.h"

/* What a word or a flag's value names, for completion. */
enum operand {
    OPERAND_TEXT,
    OPERAND_JOB,
    OPERAND_PATH,
    OPERAND_COMMAND,
};

/* A list of flags ends with one that has no name. */
struct flag {
    char name[32];
    char letter;       /* or 0 */
    const char *value; /* what help calls its value; NULL if it takes none */
    const char *help;
    const char *const *choices; /* ended by NULL; or NULL */
    enum operand operand;
    bool boolean;        /* its value may be left out, and is then "true" */
    bool is_refused;     /* the command only explains why not, so help and completion omit it */
    enum field_id field; /* the job key that the flag sets, if any */
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

/* A parsed command line. It borrows the words and the flags, and is empty when zeroed. */
struct args {
    struct given_flag *given;
    size_t given_count;
    const char **words;
    size_t count;
    bool dashes;                /* there was a "--" */
    size_t before_dashes;       /* the number of words before "--"; all, if there was none */
    const struct flag *lacking; /* a flag that ended the line without its value */
};

void args_destroy(struct args *args);

/* Add part of a command line. Flags and words mix freely; a flag is --name, --name VALUE,
 * --name=VALUE, -x, -x VALUE or -xVALUE. */
bool args_parse(struct args *args, const struct flag *flags, const char *const *line, size_t count,
                struct error *err);

/* The flag's last value, "" if it takes none, or NULL if it was not given. */
const char *args_get(const struct args *args, const char *name);

/* The first `count` words with spaces between; the caller frees it. */
char *args_join(const struct args *args, size_t count);
