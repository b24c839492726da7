/* stopwatch.c - print the ms from a command's spawn to its exit, and discard its output. It runs
 * inside a sandbox, so that the cost of getting in is not counted. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status;

    if (argc < 2) {
        fputs("usage: stopwatch PROGRAM [ARGUMENT]...\n", stderr);
        return EXIT_FAILURE;
    }
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    double start = now_ms();
    if (posix_spawn(&pid, argv[1], &actions, NULL, argv + 1, environ) != 0 ||
        waitpid(pid, &status, 0) < 0 || status != 0) {
        fprintf(stderr, "stopwatch: %s failed\n", argv[1]);
        return EXIT_FAILURE;
    }
    printf("%.3f\n", now_ms() - start);
    return EXIT_SUCCESS;
}
