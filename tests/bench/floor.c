/* floor.c - the least that a scheduler can do: wait on a timerfd, then vfork and exec COUNT times.
 * It has no output pipes, supervision or records. With a PERIOD_MS of 0 there is one slot. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

static struct timespec parse_ms(const char *text)
{
    long long ms = strtoll(text, NULL, 10);

    return (struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
}

static void start(char **command)
{
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject */
        execv(command[0], command);
        _exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: floor UNIX_MS PERIOD_MS COUNT PROGRAM [ARGUMENT]...\n", stderr);
        return EXIT_FAILURE;
    }
    struct itimerspec slots = {.it_value = parse_ms(argv[1]), .it_interval = parse_ms(argv[2])};
    long count = strtol(argv[3], NULL, 10);
    int timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    uint64_t expiries;

    if (signal(SIGCHLD, SIG_IGN) != SIG_ERR &&
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &slots, NULL) == 0) {
        while (read(timer, &expiries, sizeof(expiries)) > 0) {
            for (long i = 0; i < count; i++)
                start(argv + 4);
        }
    }
    perror("floor");
    return EXIT_FAILURE;
}
