/* Run files. Random bytes would never pass the checksums, so a sample is a recipe: the numbers of
 * `enum knob`, then the job's output. A file is written by it and read back, and then read again
 * with a forged extent, with a word overwritten, and cut short. */
#include "run/runfile.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"
#include "fuzz/target.h"
#include "job/def.h"
#include "run/capture.h"
#include "run/runfile-v2.h"

#define READ_LIMIT 50

enum knob {
    MAX_OUTPUT,
    WRITE_SIZE,
    EXIT_CODE,
    FORGED_TOTAL,
    FORGED_HEAD,
    FORGED_TAIL,
    FORGED_START,
    FORGED_HEAD_ROOM,
    FORGED_RING_ROOM,
    DAMAGED_AT,
    DAMAGE,
    CUT_AT,
    KNOB_COUNT,
};

static int64_t below(int64_t knob, int64_t limit)
{
    return (int64_t)((uint64_t)knob % (uint64_t)limit);
}

/* Gives the size of the request's storage. */
static size_t check_request(int fd, const struct sample *sample)
{
    static const char def[] = {FIELD_COMMAND, 'x', '\0', '\0'};
    struct run_request request = {.id = 7,
                                  .name = sample->text,
                                  .slot = "slot",
                                  .def = def,
                                  .input = sample->data,
                                  .input_size = sample->size},
                       got;
    struct buf storage = {0};

    REQUIRE(runfile_write_request(fd, &request) && runfile_read_request(fd, &got, &storage));
    REQUIRE(got.id == request.id && strcmp(got.name, request.name) == 0 && def_equal(got.def, def));
    REQUIRE(got.input_size == sample->size && memcmp(got.input, sample->data, sample->size) == 0);
    size_t size = storage.len;
    buf_destroy(&storage);
    return size;
}

static void check_output(int fd, struct capture capture, int64_t write_size, const char *output)
{
    int64_t size = (int64_t)strlen(output), kept = 0, end = 0;
    struct buf piece = {0};

    for (int64_t at = 0; at < size; at += write_size)
        capture_add(fd, &capture, output + at, (size_t)MIN(write_size, size - at));
    for (int64_t offset = 0;; offset = end) {
        buf_clear(&piece);
        runfile_read_output(fd, &offset, READ_LIMIT, &piece);
        if (piece.len == 0)
            break;
        REQUIRE(offset >= end && offset + (int64_t)piece.len <= size);
        REQUIRE(memcmp(piece.data, output + offset, piece.len) == 0);
        kept += (int64_t)piece.len;
        end = offset + (int64_t)piece.len;
    }
    REQUIRE(kept == MIN(size, capture.head_room + capture.ring_room));
    REQUIRE(kept == 0 || end == size);
    buf_destroy(&piece);
}

static void check_end(int fd, int exit_code, const char *output)
{
    struct run_status got;
    struct start_mark mark;

    REQUIRE(runfile_read_status(fd, &got) && got.phase == PHASE_WAITING);
    REQUIRE(runfile_prepare_start(fd, &mark) && runfile_mark_started(&mark, SAMPLE_NOW));
    REQUIRE(runfile_read_status(fd, &got) && got.phase == PHASE_STARTED);
    runfile_mark_ended(fd, &(struct run_status){.exit_code = exit_code, .message = "done"});
    REQUIRE(runfile_read_status(fd, &got) && got.phase == PHASE_ENDED);
    REQUIRE(got.exit_code == exit_code && got.output.total == (int64_t)strlen(output));
}

/* Whatever the file holds, it is refused or else makes sense. */
static void check_damaged(int fd, int exit_code)
{
    struct run_status got;
    struct run_request request;
    struct buf bytes = {0};

    /* The other readers would refuse it by the same test, which is slow. */
    if (!runfile_read_status(fd, &got))
        return;
    REQUIRE(got.phase != PHASE_ENDED || got.exit_code == exit_code);
    REQUIRE(got.output.head >= 0 && got.output.tail >= 0 && got.output.total >= 0);
    REQUIRE(got.output.head <= got.output.total - got.output.tail);
    const int64_t offsets[] = {0, got.output.head, got.output.total};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        int64_t offset = offsets[i];
        runfile_read_output(fd, &offset, READ_LIMIT, &bytes);
        REQUIRE(bytes.len <= READ_LIMIT && offset >= offsets[i]);
        buf_clear(&bytes);
    }
    if (runfile_read_request(fd, &request, &bytes))
        REQUIRE(strlen(request.name) + strlen(request.slot) + def_size(request.def) < bytes.len);
    buf_destroy(&bytes);
}

void check_runfile(const struct sample *sample)
{
    int fd = memfd_create("run", MFD_CLOEXEC);
    char *output = (char *)sample->text;
    int64_t knobs[KNOB_COUNT];

    for (int i = 0; i < KNOB_COUNT; i++)
        knobs[i] = strtoll(output, &output, 0);
    int exit_code = (int)below(knobs[EXIT_CODE], 256);
    struct capture capture = capture_plan(check_request(fd, sample), below(knobs[MAX_OUTPUT], 300));
    check_output(fd, capture, 1 + below(knobs[WRITE_SIZE], 400), output);
    check_end(fd, exit_code, output);

    struct capture forged = {{knobs[FORGED_TOTAL], knobs[FORGED_HEAD], knobs[FORGED_TAIL]},
                             knobs[FORGED_START],
                             knobs[FORGED_HEAD_ROOM],
                             knobs[FORGED_RING_ROOM]};
    runfile_mark_output(fd, &forged);
    check_damaged(fd, exit_code);
    REQUIRE(pwrite(fd, &knobs[DAMAGE], sizeof(*knobs), below(knobs[DAMAGED_AT], capture.start)) >
            0);
    check_damaged(fd, exit_code);
    REQUIRE(ftruncate(fd, below(knobs[CUT_AT], capture.start + 300)) == 0);
    check_damaged(fd, exit_code);
    close(fd);
}
