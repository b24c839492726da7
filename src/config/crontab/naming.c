#include "config/crontab/naming.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/text.h"

#define PROGRAM_MAX_CHARS 40
#define LABEL_MAX_CHARS (PROGRAM_MAX_CHARS + 1 + NAMING_HASH_CHARS)
#define LABEL_MARK "#Ansible:"
#define SEPARATORS ";&|()\n"

enum word_role {
    ROLE_PROGRAM,
    ROLE_GUARD,   /* its command only prepares for a later command */
    ROLE_WRAPPER, /* it runs the first of its words that is not an option */
    ROLE_LOCKER,  /* a wrapper that first takes one argument of its own */
};

static const char *const words_of_role[] = {
    [ROLE_GUARD] = " test [ [[ cd command which type sleep . source export set umask ulimit : true "
                   "false exit for fi done } mkdir pgrep pidof mountpoint on_ac_power ",
    [ROLE_WRAPPER] =
        " if then else elif while until do ! { exec env nice ionice nohup time timeout "
        "chronic cronic setsid sudo sh bash dash php python python3 perl ruby node "
        "run-parts ",
    [ROLE_LOCKER] = " flock ",
};

struct shell_word {
    const char *text;
    size_t size;
};

void naming_add_legal(struct buf *name, const char *text, size_t size, size_t limit,
                      const char *otherwise)
{
    size_t start = name->len;
    bool gap = false;

    for (size_t i = 0; i < size && name->len - start + gap < limit; i++) {
        bool first = name->len == start;
        if (!isalnum((unsigned char)text[i]) && (first || !strchr("._-", text[i]))) {
            gap = !first;
            continue;
        }
        if (gap)
            buf_add_char(name, '-');
        buf_add_char(name, text[i]);
        gap = false;
    }
    if (name->len == start)
        buf_add_str(name, otherwise);
}

static struct shell_word base_name(struct shell_word word)
{
    const char *slash = memrchr(word.text, '/', word.size);

    return slash ? (struct shell_word){slash + 1, (size_t)(word.text + word.size - slash - 1)}
                 : word;
}

static enum word_role role_of(struct shell_word word)
{
    char padded[PROGRAM_MAX_CHARS + 3] = " ";

    if (word.size > PROGRAM_MAX_CHARS)
        return ROLE_PROGRAM;
    memcpy(padded + 1, word.text, word.size);
    padded[word.size + 1] = ' ';
    for (enum word_role role = ROLE_GUARD; role < ARRAY_SIZE(words_of_role); role++) {
        if (strstr(words_of_role[role], padded))
            return role;
    }
    return ROLE_PROGRAM;
}

/* An option, a number, a setting or a redirection. */
static bool is_filler(struct shell_word word)
{
    return strchr("-<>", word.text[0]) || memchr(word.text, '=', word.size) ||
           (isdigit((unsigned char)word.text[0]) &&
            strspn(word.text, "0123456789.smhd<>") > word.size - 1) ||
           (word.size > 1 && word.text[1] == '>');
}

/* Step to the next word. Quotes count as blanks, so that `sh -c 'backup'` gives "backup". With
 * `whole`, a quoted string is one word. */
static bool next_word(struct shell_word *word, bool whole)
{
    word->text += word->size;
    word->text += strspn(word->text, whole ? " \t" : " \t\"'");
    const char *closing =
        *word->text == '"' || *word->text == '\'' ? strchr(word->text + 1, *word->text) : NULL;
    word->size = closing ? (size_t)(closing + 1 - word->text)
                         : MAX(strcspn(word->text, SEPARATORS " \t\"'"), 1);
    return *word->text && *word->text != '#';
}

static struct shell_word find_program(const char *command)
{
    struct shell_word word = {command, 0}, fallback = word;
    enum word_role role = ROLE_PROGRAM;

    while (next_word(&word, role == ROLE_GUARD)) {
        if (strchr(SEPARATORS, *word.text)) {
            role = ROLE_PROGRAM;
        } else if (role == ROLE_GUARD || is_filler(word)) {
            /* A script given with -e has no name, so the job is named after the interpreter. */
            if (role == ROLE_WRAPPER && word.size == 2 && memcmp(word.text, "-e", 2) == 0)
                role = ROLE_GUARD;
        } else if (role == ROLE_LOCKER) {
            role = ROLE_WRAPPER;
        } else {
            role = role_of(base_name(word));
            if (role == ROLE_PROGRAM)
                return word;
            if (!fallback.size)
                fallback = word;
        }
    }
    return fallback;
}

void naming_add_program(struct buf *name, const char *command)
{
    struct shell_word program = base_name(find_program(command));

    naming_add_legal(name, program.text, program.size, PROGRAM_MAX_CHARS, "job");
}

/* Old versions of Ansible gave the label "None" to every line that had no name. */
void naming_add_label(struct buf *name, const char *comment)
{
    if (!text_starts_with(comment, LABEL_MARK) || strcmp(comment, LABEL_MARK " None") == 0)
        return;
    const char *label = comment + strlen(LABEL_MARK);
    naming_add_legal(name, label, strlen(label), LABEL_MAX_CHARS, "");
}

void naming_add_hash(struct buf *name, const char *line)
{
    static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";
    uint64_t hash = 0;

    while (*(line += strspn(line, " \t"))) {
        size_t size = strcspn(line, " \t");
        hash = hash_bytes(hash_number(hash, size), line, size);
        line += size;
    }
    buf_add_char(name, '-');
    for (int i = 0; i < NAMING_HASH_CHARS; i++, hash >>= 5)
        buf_add_char(name, digits[hash & 31]);
}
