/* A command line gives the same result whether or not /bin/sh is skipped. */
#include "base/text.h"
#include "cases.h"
#include "rig.h"
#include "support/random.h"

#define SHOW "#!/bin/sh\nprintf '[%s]' \"$0\" \"$@\"\n"

/* Every builtin and keyword that POSIX or a common shell has. Each gets a program of its name. */
#define SHELL_WORDS                                                                                \
    ". : alias bg bind break builtin caller case cd chdir command continue coproc declare dirs "   \
    "disown do done echo elif else enable esac eval exec exit export false fc fg fi for function " \
    "getopts hash help history if in jobs kill let local logout newgrp popd printf pushd pwd "     \
    "read readonly return select set shift shopt source test then time trap true type typeset "    \
    "ulimit umask unalias unset until wait while A=1 -x +x %1"

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The order of the environment is the one thing that may differ. */
static const char *sorted(const char *text)
{
    char *rest = (char *)rig_printf("%s", text), **lines = mem_zalloc(sizeof(*lines));
    size_t count = 0;

    while (rest)
        *ARRAY_PUSH(lines, count) = strsep(&rest, "\n");
    qsort(lines, count, sizeof(*lines), by_text);
    for (text = ""; count > 0; count--)
        text = rig_printf("%s\n%s", lines[count - 1], text);
    free(lines);
    return text;
}

static struct trial run_line(const char *line, const char *variable, bool force_shell)
{
    const char *path = rig_printf("PATH=/gone:%s:%s:/usr/bin:/bin", rig_path("a"), rig_path("b"));

    if (force_shell)
        return trial_run(
            DEF("argv", "/bin/sh", "argv", "-c", "argv", line, "env", path, "env", variable));
    return trial_run(DEF("command", line, "env", path, "env", variable));
}

static void compare(const char *line, const char *variable)
{
    struct trial ours = run_line(line, variable, false), real = run_line(line, variable, true);

    ck_assert_msg(ours.status.exit_code == real.status.exit_code &&
                      strcmp(sorted(ours.output), sorted(real.output)) == 0,
                  "\"%s\" with %s: %d \"%s\", but the shell gives %d \"%s\"", line, variable,
                  ours.status.exit_code, ours.output, real.status.exit_code, real.output);
}

START_TEST(awkward_programs_and_variables_match_the_shell)
{
    static const char *const lines[] = {
        "show a  b\tc\n",
        " ./a/show --k=v 50%",
        "show\nshow",
        "bare x",
        "a/bare",
        "shadowed",
        "unrunnable",
        "directory",
        "missing",
        "./gone",
        "dos",
        "junk",
        "A=1 env",
        "ls /gone",
        "a/",
        "show #x",
    };
    static const char *const variables[] = {
        "A=1",
        "PWD=/",
        "PWD=.",
        "PWD=/proc/self/cwd",
        "OLDPWD=/gone",
        "IFS=x",
        "OPTIND=5",
        "PPID=x",
        "LINENO=7",
        "_=x",
        "a.b=1",
        "1a=1",
        "SHLVL=3",
        "PS1=x",
        "PS4=x",
        "ENV=/gone",
        "TERM=",
        "MAIL=x",
        "PATH=:/usr/bin:/bin",
        "PATH=/usr/bin%func:/bin",
        "PATH=",
    };

    rig_write("a/show", SHOW, 0755);
    rig_write("a/bare", "echo no interpreter $0 $1\n", 0755);
    rig_write("a/shadowed", SHOW, 0644);
    rig_write("b/shadowed", SHOW, 0755);
    rig_write("a/unrunnable", SHOW, 0644);
    rig_write("a/directory/x", "", 0644);
    rig_write("b/directory", SHOW, 0755);
    rig_write("a/dos", "#!/bin/sh\r\n", 0755);
    rig_write("a/junk", "\177ELF\1\2\3", 0755);
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        compare(lines[i], "A=1");
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        /* Each shell has another parent. */
        compare(text_starts_with(variables[i], "PPID") ? "show" : "env", variables[i]);
    }
}
END_TEST

START_TEST(builtins_and_keywords_are_the_shells)
{
    char words[] = SHELL_WORDS, *rest = words;

    for (const char *word; (word = strsep(&rest, " "));) {
        if (strcmp(word, ".") != 0)
            rig_write(rig_printf("a/%s", word), SHOW, 0755);
        /* What `set` and `times` print varies, so this compares only whether the program ran. */
        bool ours = text_starts_with(run_line(word, "A=1", false).output, "[/");
        bool real = text_starts_with(run_line(word, "A=1", true).output, "[/");
        ck_assert_msg(ours == real, "%s", word);
    }
}
END_TEST

START_TEST(random_arguments_match_the_shell)
{
    /* No byte here can redirect, or put a command in the background. */
    static const char bytes[] = "aZ09  \t%+,-./:=@_aZ09  %+,-./:=@_~#*?[]{}!^\\'\"();\n\r\xc3";
    struct random random = {1};

    rig_write("a/show", SHOW, 0755);
    for (int round = 0; round < 60; round++) {
        char line[16] = "show ";
        for (int64_t i = strlen(line), end = random_between(&random, 6, 11); i < end; i++)
            line[i] = bytes[random_between(&random, 0, sizeof(bytes) - 2)];
        compare(line, "A=1");
    }
}
END_TEST

/* dash hands on its variables in the order of a hash table, and aecron-run in that of the names.
 */
START_TEST(plain_words_do_skip_the_shell)
{
    const char *direct = trial_output(DEF("command", "env"));
    const char *quoted = trial_output(DEF("command", "'env'"));

    ck_assert_str_eq(rig_printf("\n%s", direct), sorted(direct));
    ck_assert_str_ne(rig_printf("\n%s", quoted), sorted(quoted));
    ck_assert_str_eq(trial_output(DEF("command", "env", "success_codes", "0,143")), quoted);
}
END_TEST

void add_direct_exec(TCase *tcase)
{
    char *shell = realpath("/bin/sh", NULL);

    tcase_add_test(tcase, awkward_programs_and_variables_match_the_shell);
    tcase_add_test(tcase, builtins_and_keywords_are_the_shells);
    tcase_add_test(tcase, random_arguments_match_the_shell);
    if (shell && text_ends_with(shell, "/dash"))
        tcase_add_test(tcase, plain_words_do_skip_the_shell);
    free(shell);
}
