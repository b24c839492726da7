#include "run/direct_exec.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/dash.h"
#include "sys/identity.h"

#define BLANKS " \t"
#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

/* Those of dash's keywords and builtins that are plain words. */
static const char *const own_words[] = {
    ".",        ":",      "alias",   "bg",    "break", "case",   "cd",    "chdir",   "command",
    "continue", "do",     "done",    "echo",  "elif",  "else",   "esac",  "eval",    "exec",
    "exit",     "export", "false",   "fc",    "fg",    "fi",     "for",   "getopts", "hash",
    "if",       "in",     "jobs",    "kill",  "local", "printf", "pwd",   "read",    "readonly",
    "return",   "set",    "shift",   "test",  "then",  "times",  "trap",  "true",    "type",
    "ulimit",   "umask",  "unalias", "unset", "until", "wait",   "while", NULL,
};

/* dash checks or changes these variables when it finds them in its environment. */
static const char *const own_variables[] = {"IFS", "LINENO", "OPTIND", "PPID", "_", NULL};

static bool shell_would_keep(const struct env *env)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *pair = env->pairs[i];
        size_t len = text_variable_size(pair);
        if (pair[len] != '=' || text_is_among(own_variables, pair, len))
            return false;
    }
    /* To dash a % in PATH starts an option. */
    return !strchr(env_get(env, "PATH"), '%');
}

static bool is_plain(const char *line)
{
    const char *rest = line + strspn(line, PLAIN_BYTES BLANKS);
    const char *program = line + strspn(line, BLANKS);
    size_t len = strspn(program, PLAIN_BYTES);

    /* After -c, the shell takes a leading sign for more options. */
    return !rest[strspn(rest, BLANKS "\n")] && len > 0 && !strchr("+-", *program) &&
           !memchr(program, '=', len) && !text_is_among(own_words, program, len);
}

char **direct_exec_words(const char *line, const struct env *env)
{
    /* Other shells have other builtins, and add variables that differ from version to version. */
    if (!is_plain(line) || !shell_would_keep(env) || !shell_is_dash(JOB_DEFAULT_SHELL))
        return NULL;

    char **words = NULL;
    size_t count = 0;
    while (*(line += strspn(line, BLANKS "\n"))) {
        size_t len = strspn(line, PLAIN_BYTES);
        *ARRAY_PUSH(words, count) = mem_copy(line, len);
        line += len;
    }
    *ARRAY_PUSH(words, count) = NULL;
    return words;
}

bool direct_exec_find_pwd(const char *inherited, char *pwd)
{
    if (!inherited || *inherited != '/' || !identity_is_at(identity_of_path("."), inherited))
        return getcwd(pwd, PATH_MAX) != NULL;
    return snprintf(pwd, PATH_MAX, "%s", inherited) < PATH_MAX;
}

void direct_exec(char **words, char **envp, const char *search_path)
{
    char file[PATH_MAX];
    size_t name_size = strlen(words[0]) + 1;

    if (strchr(words[0], '/')) {
        execve(words[0], words, envp);
        return;
    }
    for (const char *directory = search_path;; directory++) {
        size_t len = strcspn(directory, ":");
        if (len == 0 || len + 1 + name_size > sizeof(file))
            return;
        memcpy(file, directory, len);
        file[len] = '/';
        memcpy(file + len + 1, words[0], name_size);
        /* A miss costs far less here than in execve(). */
        if (access(file, F_OK) == 0) {
            execve(file, words, envp);
            return;
        }
        directory += len;
        if (!*directory)
            return;
    }
}
