/* stamp.c - the job that every scheduler runs: append the clock in ns, and the slot if it is told
 * one, to a file. It is linked statically, so that little comes before its first instruction. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    const char *slot = getenv("AECRON_SLOT");
    int fd = argc == 2 ? open(argv[1], O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0 ||
        dprintf(fd, "%lld%09ld %s\n", (long long)now.tv_sec, now.tv_nsec, slot ? slot : "") < 0) {
        fputs("usage: stamp WRITABLE-FILE\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
