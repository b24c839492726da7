/* The first stages of a reload: which files there are, and what is in those that have changed. */
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "config/directory.h"
#include "config/spool.h"
#include "daemon/common/owners.h"
#include "daemon/reload/pass.h"
#include "daemon/reload/watcher.h"

/* Timers and files are stamped by different clocks. */
#define REST_MARGIN_MS 10

static const struct system_place {
    const char *path;
    enum file_format format;
} system_places[] = {
    {SYSTEM_CRONTAB, FORMAT_SYSTEM_CRONTAB}, {SYSTEM_CRONTAB_DIRECTORY, FORMAT_SYSTEM_CRONTAB},
    {SPOOL_DEBIAN, FORMAT_CRONTAB},          {SPOOL_RED_HAT, FORMAT_CRONTAB},
    {SYSTEM_ANACRONTAB, FORMAT_ANACRONTAB},
};

static void add_file(struct reload_pass *pass, const char *path, struct staged like,
                     const char *user)
{
    const char *config = pass->daemon->options.config;

    like.source = sources_need(pass->daemon, path);
    if (like.source->fate != FATE_REMOVE || (config && strcmp(path, config) == 0))
        return;
    like.source->fate = FATE_KEEP;
    like.source->system = like.system;
    like.user = mem_strdup(user);
    *ARRAY_PUSH(pass->files, pass->file_count) = like;
}

/* Its files may well be there still, so their jobs stay. */
static void keep_directory(struct reload_pass *pass, const char *path, const struct error *err)
{
    size_t len = strlen(path);
    struct source *source;

    problems_add(&pass->report.problems, true, path, 0, 0, "%s", err->text);
    for (uint32_t id = 0; (source = sources_next(pass->daemon, &id));) {
        if (text_starts_with(source->path, path) && source->path[len] == '/')
            source->fate = FATE_KEEP;
    }
}

static bool is_spool(bool system, enum file_format format)
{
    return system && format == FORMAT_CRONTAB;
}

static void add_place(struct reload_pass *pass, const char *path, struct staged like)
{
    bool spool = is_spool(like.system, like.format);
    bool may_be_directory = like.system || like.format == FORMAT_YAML;
    struct directory directory = {0};
    struct error err;

    if (pass->spools_only && !spool)
        return;
    if (!pass->dry)
        watcher_add(pass->daemon, path, like.format);
    if (!may_be_directory || !directory_list(path, &directory, &err)) {
        if (may_be_directory && errno != ENOENT && errno != ENOTDIR)
            keep_directory(pass, path, &err);
        else if (!spool)
            add_file(pass, path, like, NULL);
        return;
    }
    like.listed = true;
    like.required = false;
    for (size_t i = 0; i < directory.count; i++) {
        if (directory_why_ignored(like.format, directory.names[i]))
            continue;
        char *file = mem_printf("%s/%s", path, directory.names[i]);
        add_file(pass, file, like, spool ? directory.names[i] : NULL);
        free(file);
    }
    directory_destroy(&directory);
}

bool scan_list(struct reload_pass *pass)
{
    const struct options *options = &pass->daemon->options;
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(pass->daemon, &id));)
        source->fate = pass->spools_only && !is_spool(source->system, source->format) ? FATE_KEEP
                                                                                      : FATE_REMOVE;
    for (const struct job_path *place = options->places;
         place < options->places + options->place_count; place++)
        add_place(pass, place->path,
                  (struct staged){.format = place->format, .required = place->required});
    if (pass->settings->system_crontabs && !pass->daemon->is_root)
        problems_add(&pass->report.problems, true, options->config, 0, 0,
                     "system_crontabs needs a daemon that runs as root");
    else if (pass->settings->system_crontabs)
        for (size_t i = 0; i < ARRAY_SIZE(system_places); i++)
            add_place(pass, system_places[i].path,
                      (struct staged){.format = system_places[i].format, .system = true});
    return false;
}

static int64_t end_rest(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct reload_pass *pass = data;

    (void)loop, (void)id;
    pass->rest = 0;
    return AE_NOMORE;
}

bool scan_waits_for(struct reload_pass *pass, const struct stable_read *intake)
{
    if (!intake->too_new || pass->rested)
        return false;
    pass->rested = true;
    pass->rest = aeCreateTimeEvent(pass->daemon->loop, INTAKE_STILL_MS + REST_MARGIN_MS, end_rest,
                                   pass, NULL);
    return true;
}

/* False if it is not a file to read after all. */
static bool open_file(struct reload_pass *pass, struct staged *file)
{
    const char *path = file->source->path;
    struct stat info = {0};

    if (file->listed && lstat(path, &info) == 0 && S_ISLNK(info.st_mode) && !pass->dry)
        watcher_add(pass->daemon, path, file->format);
    if (S_ISDIR(info.st_mode))
        return false;
    /* A table belongs to the file's owner. The supervisor holds that to the name of the file. */
    file->owner = file->user ? owners_owner_of(pass->daemon, info.st_uid) : OWNER_ADMIN;
    stable_read_open(&pass->intake, pass->daemon, path, file->user ? TRUST_SPOOL : TRUST_ROOT,
                     file->owner == OWNER_ADMIN ? JOBFILE_MAX_BYTES : SPOOL_MAX_BYTES);
    if (file->user && !pass->intake.failed)
        file->owner = owners_owner_of(pass->daemon, pass->intake.info.st_uid);
    if (pass->intake.absent && (file->required || S_ISLNK(info.st_mode)))
        problems_add(&pass->report.problems, true, path, 0, 0, "%s, so it has no jobs",
                     file->required ? "it no longer exists" : "it is a link to nothing");
    return !pass->intake.absent;
}

/* Of the content, and whatever else decides what jobs the reader makes of it. */
static uint64_t fingerprint(const struct reload_pass *pass, const struct staged *file)
{
    uint64_t hash = hash_text(pass->intake.hash, PACKAGE_VERSION);

    hash = hash_text(hash, pass->options.owner ? pass->options.owner : "");
    return hash_number(hash_number(hash, file->format), file->owner) | 1;
}

/* False if there is nothing to parse. */
static bool begin_parsing(struct reload_pass *pass, struct staged *file)
{
    struct daemon *daemon = pass->daemon;
    const struct stable_read *intake = &pass->intake;
    struct source *source = file->source;

    pass->options = reload_file_options(daemon, file->format, file->owner, file->user);
    pass->options.path = source->path;
    file->hash = fingerprint(pass, file);
    file->examined = intake->failed || file->hash != source->hash || source->errors;
    if (intake->failed)
        problems_add(&file->file.problems, true, source->path, 0, 0, "%s", intake->err.text);
    if (intake->failed || !file->examined)
        return false;
    if (file->user && file->owner != OWNER_ADMIN && !pass->dry) {
        owners_suggest(daemon, file->owner, file->user);
        owners_refresh(daemon, file->owner);
    }

    pass->reader = jobfile_reader_new(&pass->options, buf_str(&intake->content),
                                      intake->content.len, &file->file);
    return true;
}

static void next_file(struct reload_pass *pass)
{
    stable_read_destroy(&pass->intake);
    pass->reading = false;
    pass->at_file++;
}

bool scan_read(struct reload_pass *pass)
{
    if (pass->at_file == pass->file_count) {
        pass->at_file = 0;
        return false;
    }
    struct staged *file = &pass->files[pass->at_file];
    if (pass->reader) {
        if (jobfile_reader_step(pass->reader))
            return true;
        jobfile_reader_free(pass->reader);
        pass->reader = NULL;
        file->source->fate = file->file.unusable ? FATE_KEEP : FATE_REPLACE;
        next_file(pass);
    } else if (!pass->reading) {
        pass->reading = open_file(pass, file);
        if (!pass->reading) {
            file->source->fate = FATE_REMOVE;
            next_file(pass);
        }
    } else if (scan_waits_for(pass, &pass->intake)) {
        stable_read_destroy(&pass->intake);
        pass->reading = false;
    } else if (!stable_read_step(&pass->intake, pass->daemon) && !begin_parsing(pass, file)) {
        next_file(pass);
    }
    return true;
}
