#include "daemon/persist/stamp.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "sys/file.h"

#define VERSION_SEED 1

struct sealed_note {
    struct marker_note note;
    uint64_t seal;
};

struct marker {
    int fd;
    struct marker_note note;
};

static uint64_t seal_of(const struct marker_note *note)
{
    return hash_bytes(VERSION_SEED, note, sizeof(*note));
}

bool marker_open(struct daemon *daemon, bool *found, struct error *err)
{
    struct marker *marker = daemon->marker = mem_zalloc(sizeof(*marker));
    bool inspect = daemon->options.inspect;
    char *path = daemon_path(daemon, "marker");
    struct sealed_note sealed;

    marker->fd = open(path, O_CLOEXEC | O_NOFOLLOW | (inspect ? O_RDONLY : O_RDWR | O_CREAT), 0600);
    ssize_t got = marker->fd < 0 ? -1 : read(marker->fd, &sealed, sizeof(sealed));
    bool ok = got >= 0 || inspect || error_errno(err, "cannot read %s", path);
    *found = got == sizeof(sealed) && sealed.seal == seal_of(&sealed.note);
    if (*found)
        marker->note = sealed.note;
    free(path);
    return ok;
}

void marker_close(struct daemon *daemon)
{
    if (daemon->marker)
        file_close(&daemon->marker->fd);
    free(daemon->marker);
}

const struct marker_note *marker_note(const struct daemon *daemon)
{
    return &daemon->marker->note;
}

static bool write_note(const struct marker *marker, const struct marker_note *note, bool sync)
{
    struct sealed_note sealed = {*note, seal_of(note)};

    return pwrite(marker->fd, &sealed, sizeof(sealed), 0) == sizeof(sealed) &&
           (!sync || fdatasync(marker->fd) == 0);
}

void marker_begin(struct daemon *daemon, int64_t commits)
{
    daemon->marker->note.commits = commits;
    write_note(daemon->marker, &daemon->marker->note, true);
}

void marker_committed(struct daemon *daemon)
{
    struct marker_note *note = &daemon->marker->note;

    note->commits = daemon->state.commits;
    note->next_row_id = daemon->state.marks.next_row_id;
    memcpy(note->boot_id, daemon->state.boot_id, sizeof(note->boot_id));
    /* It may lag behind the database, so this needs no sync, and a failure does no harm. */
    write_note(daemon->marker, note, false);
}

bool marker_cover_now(struct daemon *daemon)
{
    struct marker_note note = daemon->marker->note;
    struct wall now = aeWallNow(daemon->loop), accounted = daemon->state.marker;

    /* It counts for the next daemon only while it differs from the value in the store. */
    if (note.unrecorded.ms >= now.ms && note.unrecorded.ms != accounted.ms)
        return true;
    note.unrecorded = wall_add(now, now.ms == accounted.ms);
    if (!write_note(daemon->marker, &note, true))
        return false;
    daemon->marker->note = note;
    return true;
}
