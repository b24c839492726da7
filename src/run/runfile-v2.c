/* Version 2 of the run file.
 *
 * The file is the magic string, a scratch word, three regions of a fixed size, the request, the
 * output, and last any values that the run gave. The request and each region hold a record (see
 * base/record.h), whose checksum exposes a read that has seen half of a write. The regions are
 * written as zeros with the request, so that filling them needs no new block of a full disk. The
 * end region is written last and read first, so a reader that sees the end sees the final output
 * too.
 *
 * To add a field, give it a new id in its table below. Only a field that an older reader must not
 * skip, or a region that is full, calls for a new version. */
#include "run/runfile-v2.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/record.h"
#include "job/def.h"
#include "job/variables.h"

#define END_ROOM 1536
#define START_ROOM 128
#define OUTPUT_ROOM 256

#define SCRATCH_AT LAYOUT_MAGIC_SIZE
#define END_AT (SCRATCH_AT + 8)
#define START_AT (END_AT + END_ROOM)
#define OUTPUT_AT (START_AT + START_ROOM)
#define REQUEST_AT (OUTPUT_AT + OUTPUT_ROOM)

struct stored_request {
    struct run_request request;
    size_t def_size;
};

#define REQUEST(member) offsetof(struct stored_request, request.member)
#define STATUS(member) offsetof(struct run_status, member)
#define CAPTURE(member) offsetof(struct capture, member)

static const struct record_field request_fields[] = {
    {1, RECORD_INT, REQUEST(task), 0},
    {2, RECORD_INT64, REQUEST(id), 0},
    {3, RECORD_INT, REQUEST(attempt), 0},
    {4, RECORD_UINT32, REQUEST(owner), 0},
    {5, RECORD_TEXT, REQUEST(path), 0},
    {6, RECORD_TEXT, REQUEST(name), 0},
    {7, RECORD_TEXT, REQUEST(slot), 0},
    {8, RECORD_BYTES, REQUEST(def), offsetof(struct stored_request, def_size)},
    {9, RECORD_BYTES, REQUEST(input), REQUEST(input_size)},
    {10, RECORD_TEXT, REQUEST(cluster), 0},
    {11, RECORD_INT64, REQUEST(slot_ms), 0},
    {12, RECORD_INT64, REQUEST(due_ms), 0},
    {13, RECORD_INT, REQUEST(trigger), 0},
    {14, RECORD_TEXT, REQUEST(owner_name), 0},
    {15, RECORD_INT64, REQUEST(output_limit), 0},
    {16, RECORD_INT64, REQUEST(grace_limit_ms), 0},
    {17, RECORD_INT64, REQUEST(env_file_limit), 0},
    {18, RECORD_INT, REQUEST(copy), 0},
    {30, RECORD_TEXT, REQUEST(variables), 0},
    {31, RECORD_INT, REQUEST(is_step), 0},
    {32, RECORD_INT, REQUEST(is_plain), 0},
    {0},
};

static const struct record_field start_fields[] = {
    {1, RECORD_INT64, STATUS(started.ms), 0},
    {0},
};

static const struct record_field output_fields[] = {
    {1, RECORD_INT64, CAPTURE(extent.total), 0},
    {2, RECORD_INT64, CAPTURE(extent.head), 0},
    {3, RECORD_INT64, CAPTURE(extent.tail), 0},
    {4, RECORD_INT64, CAPTURE(start), 0},
    {5, RECORD_INT64, CAPTURE(head_room), 0},
    {6, RECORD_INT64, CAPTURE(ring_room), 0},
    {0},
};

static const struct record_field end_fields[] = {
    {1, RECORD_INT, STATUS(end_cause), 0},
    {2, RECORD_INT64, STATUS(started.ms), 0},
    {3, RECORD_INT64, STATUS(finished.ms), 0},
    {4, RECORD_INT, STATUS(exit_code), 0},
    {5, RECORD_INT, STATUS(signal), 0},
    {6, RECORD_INT64, STATUS(duration_ms), 0},
    {7, RECORD_INT64, STATUS(cpu_ms), 0},
    {8, RECORD_INT64, STATUS(max_rss_kb), 0},
    {9, RECORD_INT64, STATUS(standing.fence), 0},
    {10, RECORD_INT64, STATUS(standing.failures), 0},
    {11, RECORD_INT64, STATUS(standing.stale), 0},
    {12, RECORD_ARRAY, STATUS(message), sizeof(((struct run_status *)NULL)->message)},
    {13, RECORD_INT64, STATUS(variables_at), 0},
    {14, RECORD_INT64, STATUS(unit_ran.ms), 0},
    {0},
};

/* Of a `const char *` by itself. */
static const struct record_field variables_fields[] = {
    {1, RECORD_TEXT, 0, 0},
    {0},
};

static bool read_header(const char *file, struct run_status *status, struct capture *capture)
{
    /* The end comes after the start here, because its time of starting overrides. */
    enum record_state start = record_read(start_fields, file + START_AT, START_ROOM, status);
    enum record_state end = record_read(end_fields, file + END_AT, END_ROOM, status);
    enum record_state output = record_read(output_fields, file + OUTPUT_AT, OUTPUT_ROOM, capture);

    if (end == RECORD_VALID)
        status->phase = PHASE_ENDED;
    else if (start == RECORD_VALID)
        status->phase = PHASE_STARTED;
    return start != RECORD_DAMAGED && end != RECORD_DAMAGED && output != RECORD_DAMAGED;
}

static int64_t request_end(const char *file)
{
    return REQUEST_AT + record_claimed_size(file + REQUEST_AT);
}

static bool read_request(const char *file, size_t size, struct run_request *request)
{
    struct stored_request stored = {.request = *request};

    if (record_read(request_fields, file + REQUEST_AT, size - REQUEST_AT, &stored) != RECORD_VALID)
        return false;
    *request = stored.request;
    return request->def && def_is_sound(request->def, stored.def_size);
}

const struct runfile_layout runfile_v2 = {
    .magic = "aecron2",
    .header_size = REQUEST_AT + RECORD_PREFIX_SIZE,
    .read_header = read_header,
    .request_end = request_end,
    .read_request = read_request,
};

bool runfile_write_at(int fd, const void *data, size_t size, int64_t at)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(fd, (const char *)data + done, size - done, at + (off_t)done);
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}

bool runfile_write_request(int fd, const struct run_request *request)
{
    struct stored_request stored = {*request, def_size(request->def)};
    size_t size = REQUEST_AT + record_size(request_fields, &stored);
    char *file = mem_zalloc(size);

    memcpy(file, runfile_v2.magic, LAYOUT_MAGIC_SIZE);
    record_write(request_fields, &stored, file + REQUEST_AT);
    bool ok = runfile_write_at(fd, file, size, 0);
    int saved = errno;
    free(file);
    errno = saved;
    return ok;
}

/* A write() can wait for the file system's journal, and so can the first store to a mapped page.
 * Later stores to that page do not wait. */
bool runfile_prepare_start(int fd, struct start_mark *mark)
{
    char *header = mmap(NULL, REQUEST_AT, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    *mark = (struct start_mark){fd, header == MAP_FAILED ? NULL : header};
    if (!mark->header)
        return true;
    /* The kernel makes the first store, so that a full disk gives EFAULT and not SIGBUS. Any system
     * call that fills in a word would do; MADV_POPULATE_WRITE needs Linux 5.14. */
    uid_t *scratch = (void *)(header + SCRATCH_AT);
    if (getresuid(scratch, scratch, scratch) == 0)
        return true;
    munmap(header, REQUEST_AT);
    errno = EIO;
    return false;
}

bool runfile_mark_started(struct start_mark *mark, struct wall started)
{
    char record[START_ROOM];
    size_t size = record_write(start_fields, &(struct run_status){.started = started}, record);
    uint64_t checksum;

    if (!mark->header)
        return runfile_write_at(mark->fd, record, size, START_AT);
    /* The checksum goes last and in one store. A process that is preempted or killed before that
     * leaves the region empty, and not damaged. */
    char *region = mark->header + START_AT;
    memcpy(region + sizeof(checksum), record + sizeof(checksum), size - sizeof(checksum));
    memcpy(&checksum, record, sizeof(checksum));
    atomic_thread_fence(memory_order_release);
    *(volatile uint64_t *)(void *)region = checksum;
    munmap(mark->header, REQUEST_AT);
    return true;
}

void runfile_mark_output(int fd, const struct capture *capture)
{
    char record[OUTPUT_ROOM];

    runfile_write_at(fd, record, record_write(output_fields, capture, record), OUTPUT_AT);
}

bool runfile_append_variables(int fd, const char *text, struct run_status *status)
{
    char *record = mem_resize(NULL, record_size(variables_fields, &text), 1);
    off_t at = lseek(fd, 0, SEEK_END);
    bool ok =
        at > 0 && runfile_write_at(fd, record, record_write(variables_fields, &text, record), at);

    status->variables_at = ok ? at : 0;
    free(record);
    return ok;
}

char *runfile_read_variables(int fd, const struct run_status *status)
{
    if (!status->variables_at)
        return NULL;
    size_t room = VARIABLES_FILE_MAX + KIB;
    char *record = mem_resize(NULL, room, 1);
    ssize_t size = pread(fd, record, room, status->variables_at);
    const char *text = NULL;
    bool ok = size >= RECORD_PREFIX_SIZE &&
              record_read(variables_fields, record, (size_t)size, &text) == RECORD_VALID;
    char *copy = ok ? mem_strdup(text) : NULL;

    free(record);
    return copy;
}

void runfile_mark_ended(int fd, const struct run_status *status)
{
    char record[END_ROOM];

    runfile_write_at(fd, record, record_write(end_fields, status, record), END_AT);
}

bool runfile_write_report(int fd, const struct run_status *report)
{
    char record[END_ROOM];

    return runfile_write_at(fd, record, record_write(end_fields, report, record), 0);
}

bool runfile_read_report(int fd, struct run_status *report)
{
    char record[END_ROOM] = {0};

    *report = (struct run_status){.exit_code = -1};
    return pread(fd, record, sizeof(record), 0) > 0 &&
           record_read(end_fields, record, sizeof(record), report) == RECORD_VALID;
}
