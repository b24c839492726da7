/* aecron-notify, against a server that the test runs on loopback. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "support/suite.h"
#include "sys/file.h"

#define BODY "{\"a\":\n1}"
#define STRANGER 2500010202U

struct notifier {
    pid_t pid;
    int input, output;
};

/* Root owns every /proc entry of its own, so the program is never run as root. */
static struct notifier start(void)
{
    const char *build = getenv("AECRON_BUILD");
    char *path = mem_printf("%s/libexec/aecron/aecron-notify", build ? build : ".");
    int program = open(path, O_RDONLY | O_CLOEXEC), input[2], output[2];

    free(path);
    ck_assert_int_eq(pipe2(input, O_CLOEXEC), 0);
    ck_assert_int_eq(pipe2(output, O_CLOEXEC), 0);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        if (geteuid() != 0 || setuid(STRANGER) == 0)
            fexecve(program, (char *[]){"aecron-notify", NULL}, (char *[]){NULL});
        _exit(2);
    }
    close(program);
    close(input[0]);
    close(output[1]);
    return (struct notifier){.pid = pid, .input = input[1], .output = output[0]};
}

static void feed(struct notifier *notifier, const char *text)
{
    ck_assert(file_write_fd(notifier->input, text, strlen(text)));
    file_close(&notifier->input);
}

/* `cause` is part of its output, or NULL for success. */
static void expect(struct notifier *notifier, const char *cause)
{
    struct buf output = {0};
    struct error err;
    int status;

    ck_assert(file_read_fd(notifier->output, "its output", MIB, &output, &err));
    ck_assert_int_eq(waitpid(notifier->pid, &status, 0), notifier->pid);
    const char *said = buf_str(&output);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == (cause != NULL), "%s", said);
    if (cause)
        ck_assert_msg(strstr(said, cause) && text_ends_with(said, "\n"), "%s", said);
    else
        ck_assert_str_eq(said, "");
    ck_assert(!strstr(said, "secret") && !strstr(said, "127.0"));
    buf_destroy(&output);
}

/* Returns a socket of the test's own, to whose port the notifier has been told to post. */
static int post_to_new_socket(struct notifier *notifier, bool listening)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(server, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(server, (struct sockaddr *)&address, &size), 0);
    ck_assert(!listening || listen(server, 4) == 0);
    char *text =
        mem_printf("http://127.0.0.1:%d/secret\napplication/json\n" BODY, ntohs(address.sin_port));
    feed(notifier, text);
    free(text);
    return server;
}

static const struct {
    const char *reply, *cause;
} replies[] = {
    {"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret", NULL},
    {"HTTP/1.1 204 No Content\r\n\r\n", NULL},
    {"HTTP/1.1 307 Moved\r\nLocation: /secret2\r\nContent-Length: 0\r\n\r\n", "redirects"},
    {"HTTP/1.1 404 /secret\r\nContent-Length: 7\r\n\r\n/secret", "HTTP 404: /***\n404 0\n"},
    {"HTTP/1.1 503 Busy\r\n\r\n", "HTTP 503"},
    {"HTTP/1.1 400 Bad\r\n\r\n{\n \"error\": \"\033 %2Fsecret\"}\n",
     ": { \"error\": \"\\x1b %***\"}\n400 0\n"},
    {"HTTP/1.1 502 Bad\r\n\r\n<html><h1>Bad\r\nGateway</h1><p", ": Bad Gateway\n502 0\n"},
    {"HTTP/1.1 429 Slow\r\nretry-after: 120\r\n\r\n", "\n429 120\n"},
    {"HTTP/1.1 503 Busy\r\nRetry-After: Fri, 31 Dec 1999 23:59:59 GMT\r\n\r\n", "\n503 0\n"},
    {"HTTP/1.1 503 Busy\r\nRetry-After: Fri, 31 Dec 2399 23:59:59 GMT\r\n\r\n",
     "\n503 2147483647\n"},
    {"HTTP/1.1 503 Busy\r\nRetry-After: Wed Dec  1 23:59:59 2399\r\n\r\n", "\n503 2147483647\n"},
    {"HTTP/1.1 503 Busy\r\nRetry-After: soon\r\n\r\n", "\n503 0\n"},
    {"HTTP/1.1 200 OK\r\n\r\nOK (not found)", "HTTP 200: OK (not found)\n404 0\n"},
    {"HTTP/1.1 200 OK\r\n\r\nOK (rate limited)", "\n429 0\n"},
    {"", "nothing"},
};

START_TEST(only_a_2xx_is_a_delivery)
{
    struct notifier notifier = start();
    int client = accept(post_to_new_socket(&notifier, true), NULL, NULL);
    char request[1024] = "";

    for (size_t len = 0; !text_ends_with(request, "\r\n\r\n" BODY); len++)
        ck_assert_int_eq(read(client, request + len, len < sizeof(request) - 1), 1);
    ck_assert(text_starts_with(request, "POST /secret HTTP/1.1\r\n"));
    ck_assert_ptr_nonnull(strstr(request, "\r\nContent-Type: application/json\r\n"));
    ck_assert(file_write_fd(client, replies[_i].reply, strlen(replies[_i].reply)));
    close(client);
    expect(&notifier, replies[_i].cause);
}
END_TEST

START_TEST(refused_connection_names_its_cause)
{
    struct notifier notifier = start();

    post_to_new_socket(&notifier, false);
    expect(&notifier, "refused");
}
END_TEST

static const struct {
    const char *input, *cause;
} bad_inputs[] = {
    {"", "stdin must hold"},
    {"secret\n", "stdin must hold"},
    {"secret\ntext/plain\rX: y\nbody", "stdin must hold"},
    {"file:///secret\ntext/plain\n", "must start with http"},
    {"http://[secret\ntext/plain\n", "URL"},
};

START_TEST(bad_input_is_refused)
{
    struct notifier notifier = start();

    feed(&notifier, bad_inputs[_i].input);
    expect(&notifier, bad_inputs[_i].cause);
}
END_TEST

START_TEST(its_user_cannot_read_its_memory)
{
    struct notifier notifier = start();
    char *path = mem_printf("/proc/%d/mem", notifier.pid);
    static const char filler[128 * KIB];
    struct stat info;

    /* More than a pipe holds, so it is reading when this returns. */
    ck_assert(file_write_fd(notifier.input, filler, sizeof(filler)));
    ck_assert(stat(path, &info) == 0 && info.st_uid == 0);
    free(path);
    feed(&notifier, "");
    expect(&notifier, "stdin must hold");
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "notify");

    suite_add_table(tcase, only_a_2xx_is_a_delivery, replies);
    tcase_add_test(tcase, refused_connection_names_its_cause);
    suite_add_table(tcase, bad_input_is_refused, bad_inputs);
    tcase_add_test(tcase, its_user_cannot_read_its_memory);
}
