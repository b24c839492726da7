/* aecron-store - write the database for aecrond, so that the daemon never waits for the disk.
 *
 * Requests come on standard input, which is a socket, and are carried out one by one. Pruning and
 * backups get a slice of time after each commit and whenever no request is waiting. The process
 * ends when the daemon closes the socket, and is killed if the daemon dies. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/process/service.h"
#include "store/writer.h"

#define USAGE_STATUS 2

static short poll_input(int timeout_ms)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};

    poll(&input, 1, timeout_ms);
    return input.revents;
}

static bool read_exactly(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(STDIN_FILENO, (char *)data + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

/* False at the end of the input. A request that is cut short is not carried out. */
static bool take_request(struct store_service *service, struct message_header *header)
{
    if (!read_exactly(header, sizeof(*header)))
        return false;
    char *body = mem_resize(NULL, header->size + 1, 1);
    bool whole = read_exactly(body, header->size);
    body[header->size] = '\0';
    if (whole)
        service_handle(service, header, body);
    free(body);
    return whole;
}

static void serve(struct store_service *service)
{
    struct message_header header;

    while (take_request(service, &header)) {
        /* A slice after each commit lets pruning keep up when requests never stop coming. */
        bool busy = header.kind != MESSAGE_COMMIT || service_work(service);
        while (busy && !poll_input(0))
            busy = service_work(service);
        if (!busy)
            service_rest(service);
        for (int wait_ms; (wait_ms = service_wipe(service)) >= 0 && !poll_input(wait_ms);)
            continue;
    }
}

static int refuse(const struct error *why)
{
    service_send_answer(STDIN_FILENO, (struct message_header){.kind = MESSAGE_REFUSAL}, why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    /* A signal to the whole process group must leave the daemon time for its last commits. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ, SIGPIPE};
    struct error err;
    struct stat input;

    if (argc < 2 || fstat(STDIN_FILENO, &input) < 0 || !S_ISSOCK(input.st_mode)) {
        fputs(WRITER_PROGRAM " is started by aecrond, and is of no use by itself\n", stderr);
        return USAGE_STATUS;
    }
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    umask(077);
    if (argc != 4 || strcmp(argv[1], MESSAGE_VERSION) != 0) {
        error_format(&err, 0,
                     WRITER_PROGRAM
                     " is version %s, but the running aecrond is %s; restart aecrond",
                     MESSAGE_VERSION, argv[1]);
        return refuse(&err);
    }
    store_init();
    struct store_service *service =
        service_new(STDIN_FILENO, argv[2], (pid_t)strtol(argv[3], NULL, 10), &err);
    if (!service)
        return refuse(&err);
    /* A daemon that died before the prctl() may have left requests in the socket. */
    if (!(poll_input(0) & POLLHUP))
        serve(service);
    service_free(service);
    return EXIT_SUCCESS;
}
