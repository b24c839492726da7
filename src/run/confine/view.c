/* The view is a list of layers, each a mount with the path that it covers. All are made first,
 * while the host's files are still in sight and writable. Then every mount of the host becomes
 * read-only, and the layers are attached, shortest path first. So where paths are nested the
 * longest decides: a writable directory can be in a hidden one, or the other way round. */
#include "run/confine/view.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/value.h"
#include "run/confine/landlock.h"
#include "run/confine/mount.h"
#include "sys/file.h"

/* SysV init and systemd take orders through this FIFO, also where there is no Landlock. */
#define INIT_FIFO "/run/initctl"

/* Of layers on one path, the later kind goes on top. */
enum layer_kind {
    LAYER_PROC,
    LAYER_DEV,
    LAYER_TERMINALS,
    LAYER_DEVICE,
    LAYER_SCRATCH,
    LAYER_WRITABLE,
    LAYER_HIDDEN_DIRECTORY,
    LAYER_HIDDEN_FILE,
};

static const struct layer_traits {
    const char *type, *option, *value; /* of a new file system; or else the layer is a copy */
    const char *source;                /* of a copy, where that is not the layer's own path */
    unsigned attributes;
    bool sealed;  /* becomes read-only once the layers in it have their mount points */
    bool written; /* files in it may be opened for writing */
} kinds[] = {
    /* Root needs no capability to write to /proc/sys or /proc/sysrq-trigger. */
    [LAYER_PROC] = {.type = "proc",
                    .attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV},
    [LAYER_DEV] = {"tmpfs", "mode", "755", .sealed = true, .written = true},
    [LAYER_TERMINALS] = {"devpts", "ptmxmode", "666", .attributes = 0},
    /* The device still takes writes, but its owner and mode, which are the host's, are safe. */
    [LAYER_DEVICE] = {.attributes = MOUNT_ATTR_RDONLY},
    [LAYER_SCRATCH] = {"tmpfs", "mode", "1777", .attributes = MOUNT_ATTR_NODEV, .written = true},
    [LAYER_WRITABLE] = {.attributes = MOUNT_ATTR_NODEV, .written = true},
    [LAYER_HIDDEN_DIRECTORY] = {"tmpfs", "mode", "755", .sealed = true},
    /* Not even root can open a device on a mount that allows none. */
    [LAYER_HIDDEN_FILE] = {.source = "/dev/null",
                           .attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV},
};

struct layer {
    const char *path; /* with no links in it */
    enum layer_kind kind;
    int mount;
};

static const struct layer fixed_layers[] = {
    {"/proc", LAYER_PROC, -1},         {"/tmp", LAYER_SCRATCH, -1},
    {"/dev", LAYER_DEV, -1},           {"/dev/shm", LAYER_SCRATCH, -1},
    {"/dev/pts", LAYER_TERMINALS, -1}, {"/dev/null", LAYER_DEVICE, -1},
    {"/dev/zero", LAYER_DEVICE, -1},   {"/dev/full", LAYER_DEVICE, -1},
    {"/dev/random", LAYER_DEVICE, -1}, {"/dev/urandom", LAYER_DEVICE, -1},
    {"/dev/tty", LAYER_DEVICE, -1},
};

static const struct {
    const char *path, *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"}, {"/dev/stdin", "fd/0"},    {"/dev/stdout", "fd/1"},
    {"/dev/stderr", "fd/2"},      {"/dev/ptmx", "pts/ptmx"},
};

/* The paths are never freed, since the process is about to exec or exit. */
struct file_view {
    const struct job *job;
    struct layer *layers;
    size_t count;
};

static void add_layer(struct file_view *view, const char *path, enum layer_kind kind)
{
    *ARRAY_PUSH(view->layers, view->count) = (struct layer){path, kind, -1};
}

static bool list_fixed(struct file_view *view, struct error *err)
{
    struct stat status;

    (void)err;
    for (size_t i = 0; i < ARRAY_SIZE(fixed_layers); i++)
        add_layer(view, fixed_layers[i].path, fixed_layers[i].kind);
    if (lstat(INIT_FIFO, &status) == 0 && S_ISFIFO(status.st_mode))
        add_layer(view, INIT_FIFO, LAYER_HIDDEN_FILE);
    return true;
}

static bool list_writable(struct file_view *view, struct error *err)
{
    VALUES_EACH (written, view->job->sandbox.writable) {
        const char *path = realpath(written, NULL);
        if (!path)
            return error_errno(err, "cannot find the writable path %.300s", written);
        add_layer(view, path, LAYER_WRITABLE);
        if (!value_check_writable(path, err))
            return error_set(err, "the writable path %.300s: %s", written, err->text);
    }
    return true;
}

/* A path that is missing could be a misspelt one, or appear during the run. */
static bool list_hidden(struct file_view *view, struct error *err)
{
    VALUES_EACH (written, view->job->sandbox.hidden) {
        const char *path = realpath(written, NULL);
        struct stat status;
        if (!path && errno == EACCES)
            continue;
        if (!path || stat(path, &status) < 0)
            return error_errno(err, "cannot find the hidden path %.300s", written);
        add_layer(view, path, S_ISDIR(status.st_mode) ? LAYER_HIDDEN_DIRECTORY : LAYER_HIDDEN_FILE);
        if (!value_check_hidden(path, err))
            return error_set(err, "the hidden path %.300s: %s", written, err->text);
    }
    return true;
}

static bool leave_host(struct file_view *view, struct error *err)
{
    (void)view;
    return (unshare(CLONE_NEWNS) == 0 && chdir("/") == 0) ||
           error_errno(err, "cannot make a mount namespace");
}

static bool make_layers(struct file_view *view, struct error *err)
{
    for (struct layer *layer = view->layers; layer < view->layers + view->count; layer++) {
        const struct layer_traits *kind = &kinds[layer->kind];
        /* The limit is 0 here if a cgroup binds the run, which counts these files too. */
        int64_t size = layer->kind == LAYER_SCRATCH ? view->job->limits.memory : 0;
        layer->mount =
            kind->type ? mount_new(kind->type, kind->option, kind->value, size, kind->attributes)
                       : mount_copy(kind->source ? kind->source : layer->path, kind->attributes);
        if (layer->mount < 0)
            return error_errno(err, "cannot make a mount for %.300s%s", layer->path,
                               errno == ENOSYS ? " before Linux 5.12" : "");
    }
    return true;
}

static bool protect_host(struct file_view *view, struct error *err)
{
    (void)view;
    return mount_restrict_all(MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV) ||
           error_errno(err, "cannot make the file system read-only");
}

/* Only the empty layers that were attached before can lack a mount point. */
static bool make_mount_point(const struct layer *layer, struct error *err)
{
    struct stat status;

    if (fstat(layer->mount, &status) == 0 && S_ISDIR(status.st_mode))
        return file_make_directory(layer->path, 0755, err);

    char *parent = file_parent(layer->path);
    bool ok = file_make_directory(parent, 0755, err) &&
              (mknod(layer->path, S_IFREG, 0) == 0 ||
               error_errno(err, "cannot make a mount point at %.300s", layer->path));
    free(parent);
    return ok;
}

static bool attach(const struct layer *layer, struct error *err)
{
    if (access(layer->path, F_OK) < 0) {
        if (layer->kind >= LAYER_HIDDEN_DIRECTORY && errno == ENOENT)
            return true;
        if (!make_mount_point(layer, err))
            return false;
    }
    return mount_attach(layer->mount, layer->path) ||
           error_errno(err, "cannot mount %.300s", layer->path);
}

static int by_length_then_kind(const void *left, const void *right)
{
    const struct layer *a = left, *b = right;
    int longer = (int)strlen(a->path) - (int)strlen(b->path);

    return longer ? longer : (int)a->kind - (int)b->kind;
}

static bool attach_layers(struct file_view *view, struct error *err)
{
    bool ok = true;

    qsort(view->layers, view->count, sizeof(*view->layers), by_length_then_kind);
    for (size_t i = 0; ok && i < view->count; i++)
        ok = attach(&view->layers[i], err);
    return ok;
}

static bool add_links(struct file_view *view, struct error *err)
{
    (void)view;
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        if (symlink(links[i].target, links[i].path) < 0)
            return error_errno(err, "cannot make %s", links[i].path);
    }
    return true;
}

static bool seal_layers(struct file_view *view, struct error *err)
{
    for (const struct layer *layer = view->layers; layer < view->layers + view->count; layer++) {
        if (kinds[layer->kind].sealed && !mount_restrict(layer->mount, MOUNT_ATTR_RDONLY))
            return error_errno(err, "cannot make %.300s read-only", layer->path);
    }
    return true;
}

/* Through a descriptor that was opened on the host, root could change the mode of /dev/null. */
static bool reopen_input(struct file_view *view, struct error *err)
{
    struct stat status;

    (void)view;
    if (fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode))
        return true;
    return dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO ||
           error_errno(err, "cannot open /dev/null");
}

static bool confine_writes(struct file_view *view, struct error *err)
{
    int rules;
    bool ok = landlock_open(&rules, err);

    for (size_t i = 0; ok && i < view->count; i++) {
        if (kinds[view->layers[i].kind].written)
            ok = landlock_allow(rules, view->layers[i].mount, err);
    }
    ok = ok && landlock_enforce(rules, err);
    file_close(&rules);
    return ok;
}

/* The paths are looked up on the host, where that sets off any automount. */
static bool (*const steps[])(struct file_view *, struct error *) = {
    list_fixed,    list_writable, list_hidden, leave_host,   make_layers,    protect_host,
    attach_layers, add_links,     seal_layers, reopen_input, confine_writes,
};

bool view_enter(const struct job *job, struct error *err)
{
    struct file_view view = {.job = job};
    bool ok = true;

    for (size_t i = 0; ok && i < ARRAY_SIZE(steps); i++)
        ok = steps[i](&view, err);
    for (size_t i = 0; i < view.count; i++)
        file_close(&view.layers[i].mount);
    free(view.layers);
    return ok;
}
