#include "ctl/common/inputs.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/text.h"
#include "config/crontab/timers.h"
#include "config/directory.h"
#include "config/spool.h"
#include "ctl/common/crontab_owner.h"
#include "ctl/common/program.h"
#include "sys/file.h"

#define PROGRESS_BYTES (2 * MIB)

bool inputs_init(struct inputs *inputs, struct ctl *ctl)
{
    const char *format = ctl_flag(ctl, "format");

    *inputs = (struct inputs){.ctl = ctl, .forced = format};
    settings_init(&inputs->settings);
    return !format || file_format_find(format, &inputs->format, &ctl->err) ||
           ctl_misuse(ctl, "--format: %s", ctl->err.text);
}

void inputs_destroy(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->jobs[i].named);
        free(inputs->jobs[i].owner);
    }
    for (size_t i = 0; i < inputs->file_count; i++)
        free(inputs->files[i]);
    for (size_t i = 0; i < inputs->ignored_count; i++)
        free(inputs->ignored[i].file);
    free(inputs->jobs);
    free(inputs->files);
    free(inputs->ignored);
    index_destroy(&inputs->names);
    settings_destroy(&inputs->settings);
    problems_destroy(&inputs->problems);
}

enum file_format inputs_guess_format(const char *path, enum file_format otherwise)
{
    static const struct {
        const char *pattern;
        bool whole; /* match the whole path, not just its last part */
        enum file_format format;
    } hints[] = {
        {"*.yaml", false, FORMAT_YAML},
        {"*.yml", false, FORMAT_YAML},
        {"*anacrontab*", false, FORMAT_ANACRONTAB},
        {"*" SYSTEM_CRONTAB, true, FORMAT_SYSTEM_CRONTAB},
        {"cron.d", false, FORMAT_SYSTEM_CRONTAB},
        {"*/cron.d/*", true, FORMAT_SYSTEM_CRONTAB},
        {"*" SPOOL_RED_HAT "*", true, FORMAT_CRONTAB},
        {"*/crontabs/*", true, FORMAT_CRONTAB},
        {"*crontab*", false, FORMAT_CRONTAB},
        {"*.cron", false, FORMAT_CRONTAB},
    };
    char *whole = file_absolute(path);
    size_t i = 0;

    while (i < ARRAY_SIZE(hints) &&
           fnmatch(hints[i].pattern, hints[i].whole ? whole : basename(whole), FNM_CASEFOLD) != 0)
        i++;
    free(whole);
    return i < ARRAY_SIZE(hints) && strcmp(path, "-") != 0 ? hints[i].format : otherwise;
}

const char *inputs_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

bool inputs_read(const char *path, size_t limit, struct buf *content, struct error *err)
{
    if (strcmp(path, "-") == 0)
        return file_read_fd(STDIN_FILENO, "standard input", limit, content, err);
    return file_read(path, limit, content, err);
}

bool inputs_print_problems(struct console *console, const struct problems *problems)
{
    size_t untold = problems->errors + problems->warnings - problems->count;
    struct buf text = {0};

    for (size_t i = 0; i < problems->count; i++) {
        buf_clear(&text);
        problem_text(&text, &problems->items[i]);
        console_aside(console, "%s", text.data);
    }
    if (untold > 0)
        console_aside(console, "and %zu more", untold);
    buf_destroy(&text);
    return problems->errors == 0;
}

static const char *or_empty(const char *owner)
{
    return owner ? owner : "";
}

static uint64_t hash_of_job(const char *owner, const char *name)
{
    return hash_text(hash_text(0, or_empty(owner)), name);
}

const struct input_job *inputs_find_job(const struct inputs *inputs, const char *owner,
                                        const char *name)
{
    uint64_t hash = hash_of_job(owner, name);

    for (uint32_t probe = 0, at; inputs->jobs && index_next(&inputs->names, hash, &probe, &at);) {
        if (strcmp(inputs->jobs[at].named, name) == 0 &&
            strcmp(or_empty(inputs->jobs[at].owner), or_empty(owner)) == 0)
            return &inputs->jobs[at];
    }
    return NULL;
}

static void take_job(struct inputs *inputs, struct file_job *job, const char *file, bool in_crontab,
                     const char *owner)
{
    const struct input_job *namesake = inputs_find_job(inputs, owner, job->named);

    /* Two crontabs with the same file name can generate the same job name. That is no error,
     * since their authors cannot choose the names. */
    if (namesake && !(in_crontab && namesake->in_crontab)) {
        problems_add(&inputs->problems, true, file, job->line, 0,
                     "the name \"%s\" is also used at %s:%u; rename one of the two", job->named,
                     namesake->file, namesake->line);
        return;
    }
    if (!namesake)
        index_add(&inputs->names, hash_of_job(owner, job->named), (uint32_t)inputs->count);
    *ARRAY_PUSH(inputs->jobs, inputs->count) =
        (struct input_job){job->named, file, job->line, in_crontab, mem_strdup(owner)};
    job->named = NULL;
}

static void read_jobs(struct inputs *inputs, const char *file, enum file_format format,
                      const struct buf *content)
{
    struct jobfile_options options = {.format = format,
                                      .path = file,
                                      .zones = inputs->ctl->zones,
                                      .now = inputs->ctl->now,
                                      .seven_fields = inputs->in_container,
                                      .in_container = inputs->in_container,
                                      .defaults = inputs->settings.defaults,
                                      .is_program_not_user = program_is_not_user};
    struct jobfile read = {0};
    const char *owner = NULL;
    struct error err;

    if (format == FORMAT_CRONTAB && !crontab_find_owner(file, &owner, &err))
        problems_add(&inputs->problems, true, file, 0, 0, "%s", err.text);
    if (content->len > PROGRESS_BYTES)
        console_progress(&inputs->ctl->console, "Reading %s (%s)", file,
                         size_rough((int64_t)content->len).text);
    jobfile_read(&options, buf_str(content), content->len, &read);
    problems_add_all(&inputs->problems, &read.problems);
    timers_check(&(struct timer_check){.problems = &inputs->problems}, file, format,
                 buf_str(content));
    for (size_t i = 0; i < read.count; i++) {
        inputs->has_broken_job |= read.jobs[i].broken;
        if (!read.jobs[i].broken)
            take_job(inputs, &read.jobs[i], file, format != FORMAT_YAML,
                     owner ? owner : read.owner);
    }
    jobfile_destroy(&read);
}

static void read_settings(struct inputs *inputs, const struct buf *bundle)
{
    settings_destroy(&inputs->settings);
    settings_init(&inputs->settings);
    inputs->has_settings =
        settings_read_bundle(&inputs->settings, bundle, inputs->ctl->zones, &inputs->problems);
    if (!inputs->has_settings) {
        settings_destroy(&inputs->settings);
        settings_init(&inputs->settings);
    }
}

static bool has_top_key(const char *yaml, const char *key, size_t size)
{
    for (const char *line = yaml + text_bom_size(yaml, strnlen(yaml, 3)); line;
         line = strchr(line, '\n')) {
        line += strspn(line, "\n");
        if (strncmp(line, key, size) == 0 && line[size + strspn(line + size, " ")] == ':')
            return true;
    }
    return false;
}

/* Is this a settings file? Job files may have `defaults` and `calendars` too, so those keys are no
 * evidence. */
static bool holds_settings(const char *yaml)
{
    if (has_top_key(yaml, "jobs", strlen("jobs")))
        return false;
    for (const struct setting *setting = setting_keys; setting->key; setting++) {
        if (setting->type != SETTING_DEFAULTS && setting->type != SETTING_CALENDARS &&
            has_top_key(yaml, setting->key, strcspn(setting->key, ".")))
            return true;
    }
    return false;
}

bool inputs_has_read(const struct inputs *inputs, const char *path)
{
    for (size_t i = 0; i < inputs->file_count; i++) {
        if (strcmp(inputs->files[i], path) == 0)
            return true;
    }
    return false;
}

static bool is_destination(const struct inputs *inputs, const char *path)
{
    return inputs->destination && strcmp(path, inputs->destination) == 0;
}

static bool holds_destination(const struct inputs *inputs, const char *directory)
{
    size_t len = strlen(directory);

    return inputs->destination && text_starts_with(inputs->destination, directory) &&
           strrchr(inputs->destination, '/') == inputs->destination + len;
}

/* Gives the file's name in messages, or NULL if the file cannot be read. */
static const char *read_file(struct inputs *inputs, const char *path, struct buf *content)
{
    char *file = mem_strdup(inputs_name(path));
    struct error err;

    *ARRAY_PUSH(inputs->files, inputs->file_count) = file;
    if (inputs_read(is_destination(inputs, path) ? inputs->candidate : path, JOBFILE_MAX_BYTES,
                    content, &err))
        return file;
    problems_add(&inputs->problems, true, file, 0, 0, "%s", err.text);
    return NULL;
}

/* The daemon takes a FIFO, a device or a link to a directory for an error. */
static bool refuse_irregular(struct inputs *inputs, const char *path)
{
    struct stat info;

    if (is_destination(inputs, path) || stat(path, &info) < 0 || S_ISREG(info.st_mode))
        return false;
    problems_add(&inputs->problems, true, path, 0, 0, "it is not a regular file");
    return true;
}

/* Replace each name of the directory that the daemon would read with its path, and drop the rest.
 */
static void list_files(struct inputs *inputs, const char *path, enum file_format format,
                       struct directory *directory)
{
    size_t kept = 0;
    struct error err;
    bool gains_file = holds_destination(inputs, path);
    bool is_settings = strcmp(basename(path), SETTINGS_DIRECTORY_NAME) == 0;

    if (!directory_list(path, directory, &err) && !(gains_file && errno == ENOENT))
        problems_add(&inputs->problems, true, path, 0, 0, "%s", err.text);
    if (gains_file)
        directory_add(directory, basename(inputs->destination));
    for (size_t i = 0; i < directory->count; i++) {
        char *file =
            mem_printf("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", directory->names[i]);
        const char *reason = directory_why_ignored(format, directory->names[i]);
        struct stat info;
        free(directory->names[i]);
        if (!is_settings && lstat(file, &info) == 0 && S_ISDIR(info.st_mode))
            reason = "it is a directory";
        if (!reason && !refuse_irregular(inputs, file))
            directory->names[kept++] = file;
        else if (!reason || strcmp(basename(file), SETTINGS_DIRECTORY_NAME) == 0)
            free(file);
        else
            *ARRAY_PUSH(inputs->ignored, inputs->ignored_count) =
                (struct inputs_ignored){file, reason};
    }
    directory->count = kept;
}

bool inputs_may_exist(const struct inputs *inputs, const char *path)
{
    return is_destination(inputs, path) || holds_destination(inputs, path) ||
           access(path, F_OK) == 0 || errno != ENOENT;
}

static void bundle_file(struct inputs *inputs, struct buf *bundle, const char *path)
{
    struct buf content = {0};

    if (!inputs_has_read(inputs, path) && read_file(inputs, path, &content))
        settings_bundle_add(bundle, path, content.data, content.len);
    buf_destroy(&content);
}

/* Read an aecrond.yaml and its aecrond.d together, since a value in one may need one in another. */
static void add_settings(struct inputs *inputs, const char *main_file)
{
    char *path = settings_bundle_directory(main_file);
    struct directory directory = {0};
    struct buf bundle = {0};
    size_t files_before = inputs->file_count;

    if (inputs_may_exist(inputs, main_file))
        bundle_file(inputs, &bundle, main_file);
    if (inputs_may_exist(inputs, path))
        list_files(inputs, path, FORMAT_YAML, &directory);
    for (size_t i = 0; i < directory.count; i++)
        bundle_file(inputs, &bundle, directory.names[i]);
    if (inputs->file_count > files_before)
        read_settings(inputs, &bundle);
    directory_destroy(&directory);
    buf_destroy(&bundle);
    free(path);
}

static void add_file(struct inputs *inputs, const char *path, enum file_format format,
                     bool in_directory)
{
    struct buf content = {0}, bundle = {0};
    const char *file = read_file(inputs, path, &content);

    if (file && format == FORMAT_YAML && !in_directory && holds_settings(buf_str(&content))) {
        settings_bundle_add(&bundle, file, content.data, content.len);
        read_settings(inputs, &bundle);
    } else if (file) {
        read_jobs(inputs, file, format, &content);
    }
    buf_destroy(&bundle);
    buf_destroy(&content);
}

static void add_directory(struct inputs *inputs, const char *path, enum file_format format)
{
    char *settings =
        mem_printf("%s%s" SETTINGS_FILE_NAME, path, text_ends_with(path, "/") ? "" : "/");
    struct directory directory;

    if (format == FORMAT_YAML)
        add_settings(inputs, settings);
    list_files(inputs, path, format, &directory);
    for (size_t i = 0; i < directory.count; i++) {
        if (format != FORMAT_YAML || strcmp(directory.names[i], settings) != 0)
            add_file(inputs, directory.names[i], format, true);
    }
    directory_destroy(&directory);
    free(settings);
}

void inputs_add(struct inputs *inputs, const char *path)
{
    enum file_format format =
        inputs->forced ? inputs->format : inputs_guess_format(path, FORMAT_YAML);
    char *settings = format == FORMAT_YAML ? settings_bundle_main_file(path) : NULL;
    struct stat info;

    if (settings && inputs_may_exist(inputs, path))
        add_settings(inputs, settings);
    else if (holds_destination(inputs, path) ||
             (strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISDIR(info.st_mode)))
        add_directory(inputs, path, format);
    else
        add_file(inputs, path, format, false);
    free(settings);
}
