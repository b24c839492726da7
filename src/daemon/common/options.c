#include "daemon/common/options.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/file.h"
#include "sys/places.h"

static const char usage[] =
    "usage: aecrond [--config FILE] [--jobs PATH]... [--crontab FILE]...\n"
    "               [--state-dir DIR] [--socket PATH] [--container]\n"
    "               [--drain DURATION] [--log-format text|json] [--daemon]\n"
    "               [--pidfile FILE]\n";

static const char help[] =
    "\n"
    "Run jobs on their schedules, and keep a record of every slot.\n"
    "\n"
    "  --config FILE     the settings\n"
    "  --jobs PATH       a YAML file of jobs, or a directory of them\n"
    "  --crontab FILE    a crontab, to be run as this user\n"
    "  --state-dir DIR   where the database and running jobs' output are kept\n"
    "  --socket PATH     where aectl connects\n"
    "  --container       pass on the environment, print jobs' output, drain on TERM\n"
    "  --drain DURATION  how long to wait for runs when stopping (5s)\n"
    "  --log-format F    text or json\n"
    "  --daemon          go into the background, and log to syslog\n"
    "  --pidfile FILE    write the process id there\n"
    "  --inspect         answer one client on stdin from the state, for aectl\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  aecrond --jobs jobs.yaml --state-dir state --socket state/control.sock\n";

static const struct option flags[] = {
    {"config", required_argument, NULL, 'c'},  {"jobs", required_argument, NULL, 'j'},
    {"crontab", required_argument, NULL, 't'}, {"state-dir", required_argument, NULL, 'd'},
    {"socket", required_argument, NULL, 's'},  {"container", no_argument, NULL, 'C'},
    {"drain", required_argument, NULL, 'w'},   {"log-format", required_argument, NULL, 'l'},
    {"daemon", no_argument, NULL, 'D'},        {"pidfile", required_argument, NULL, 'p'},
    {"inspect", no_argument, NULL, 'i'},       {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},       {0},
};

static _Noreturn void refuse(const char *problem, const char *word)
{
    fprintf(stderr, "aecrond: %s \"%s\"\n", problem, word);
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

static void set_path(char **path, const char *given)
{
    free(*path);
    *path = file_absolute(given);
}

static void set_drain(struct options *options, const char *given)
{
    struct error ignored;

    if (!duration_parse(given, &options->drain_ms, &ignored))
        refuse("--drain is a duration with a unit, such as 25s, not", given);
}

static void add_place(struct options *options, const char *path, enum file_format format,
                      bool required)
{
    *ARRAY_PUSH(options->places, options->place_count) =
        (struct job_path){file_absolute(path), format, required};
}

static void take(struct options *options, int flag, const char *value, const char *word)
{
    if (value && !*value)
        refuse("a flag has the empty value", value);
    switch (flag) {
    case 'c':
        set_path(&options->config, value);
        options->config_required = true;
        break;
    case 'j':
    case 't':
        add_place(options, value, flag == 'j' ? FORMAT_YAML : FORMAT_CRONTAB, true);
        break;
    case 'd':
        set_path(&options->state_dir, value);
        break;
    case 's':
        set_path(&options->socket, value);
        break;
    case 'p':
        set_path(&options->pidfile, value);
        break;
    case 'l':
        options->json_log = value && strcmp(value, "json") == 0;
        if (value && !options->json_log && strcmp(value, "text") != 0)
            refuse("--log-format is text or json, not", value);
        break;
    case 'w':
        set_drain(options, value);
        break;
    case 'C':
        options->container = true;
        break;
    case 'D':
        options->background = true;
        break;
    case 'i':
        options->inspect = true;
        break;
    case 'h':
        printf("%s%s", usage, help);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("aecrond " PACKAGE_VERSION);
        exit(EXIT_SUCCESS);
    case ':':
        refuse("a value must follow", word);
    default:
        refuse("unknown flag", word);
    }
}

/* The jobs directory lies beside the settings, wherever those are. */
static void default_files(struct options *options, bool root)
{
    char *directory = places_config_directory(true);

    if (options->config || !(root || (options->container && access(directory, X_OK) == 0))) {
        free(directory);
        directory = options->config ? file_parent(options->config) : places_config_directory(false);
    }
    if (options->place_count == 0) {
        char *jobs = mem_printf("%s/jobs.d", directory);
        add_place(options, jobs, FORMAT_YAML, false);
        free(jobs);
        if (!options->config)
            options->config = mem_printf("%s/aecrond.yaml", directory);
    }
    free(directory);
}

static bool can_write_in(const char *directory, mode_t mode)
{
    struct error ignored;

    return file_make_directory(directory, mode, &ignored) && access(directory, W_OK) == 0;
}

static bool can_listen_at(const char *socket, mode_t mode)
{
    char *directory = file_parent(socket);
    bool can = can_write_in(directory, mode);

    free(directory);
    return can;
}

/* On the root file system it goes with the container. */
static bool lacks_volume(const char *directory)
{
    char *parent = file_parent(directory);
    struct stat root, state, above;
    bool lacks = stat("/", &root) == 0 && stat(directory, &state) == 0 &&
                 lstat(parent, &above) == 0 && state.st_dev == root.st_dev &&
                 S_ISDIR(above.st_mode) && above.st_uid == geteuid();

    free(parent);
    return lacks;
}

/* A container may have any uid, no home and a read-only root. */
static void choose_container_state(struct options *options)
{
    for (int system = 1; system >= 0; system--) {
        options->state_dir = places_state_directory(system);
        if (can_write_in(options->state_dir, 0700)) {
            options->state_is_temporary = lacks_volume(options->state_dir);
            return;
        }
        free(options->state_dir);
    }
    char *beside = places_container_socket(), *directory = file_parent(beside);
    options->state_dir = mem_printf("%s/state", directory);
    options->state_is_temporary = true;
    free(directory);
    free(beside);
}

static char *container_socket(const char *state_dir)
{
    char *socket = places_socket(true);

    if (can_listen_at(socket, 0755))
        return socket;
    free(socket);
    socket = places_container_socket();
    if (can_listen_at(socket, 0700))
        return socket;
    free(socket);
    return mem_printf("%s/control.sock", state_dir);
}

void options_parse(struct options *options, int argc, char **argv)
{
    const char *socket = getenv("AECRON_SOCKET");
    bool root = geteuid() == 0;

    *options = (struct options){.drain_ms = -1};
    /* With "+" nothing is reordered, so `at` is the word that a flag came from. */
    for (int flag, at = 1; (flag = getopt_long(argc, argv, "+:hV", flags, NULL)) != -1; at = optind)
        take(options, flag, optarg, argv[at]);
    if (optind < argc)
        refuse("unexpected argument", argv[optind]);
    default_files(options, root);
    if (!options->socket && socket && *socket)
        set_path(&options->socket, socket);
    if (options->container && !options->state_dir)
        choose_container_state(options);
    if (options->container && !options->socket)
        options->socket = container_socket(options->state_dir);
    if (!options->socket)
        options->socket = places_socket(root);
    if (!options->state_dir)
        options->state_dir = places_state_directory(root);
}

void options_destroy(struct options *options)
{
    for (size_t i = 0; i < options->place_count; i++)
        free(options->places[i].path);
    free(options->places);
    free(options->config);
    free(options->state_dir);
    free(options->socket);
    free(options->pidfile);
}
