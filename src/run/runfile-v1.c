/* Version 1 of the run file, which is only read: its header is a struct as it lies in memory. */
#include <string.h>

#include "base/mem.h"
#include "job/def.h"
#include "run/layout.h"

/* The texts follow the header in this order. */
enum v1_text {
    V1_NAME,
    V1_SLOT,
    V1_CLUSTER,
    V1_DEF,
    V1_TEXT_COUNT
};

struct v1_header {
    char magic[LAYOUT_MAGIC_SIZE];
    struct {
        int64_t ended, cause, started_ms, finished_ms, exit_code, signal;
        int64_t duration_ms, cpu_ms, max_rss_kb, fence, failures, stale;
        char message[768];
        uint64_t checksum;
    } end;
    struct {
        int64_t started, started_ms;
        uint64_t checksum;
    } start;
    struct {
        int64_t total, head, tail, start, head_room, ring_room;
        uint64_t checksum;
    } output;
    int64_t task, id, attempt, owner;
    int64_t text_sizes[V1_TEXT_COUNT], has_input, input_size;
};

static struct v1_header header_of(const char *file)
{
    struct v1_header header;

    memcpy(&header, file, sizeof(header));
    return header;
}

/* A part ends in a checksum of the rest. A part that is still all zeros is valid. */
static bool is_intact(const void *part, size_t size, uint64_t checksum)
{
    const unsigned char *bytes = part;
    uint64_t sum = 0;

    for (size_t i = 0; i < size - sizeof(checksum); i++)
        sum = (sum + bytes[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return sum == checksum;
}

#define IS_INTACT(part) is_intact(&(part), sizeof(part), (part).checksum)

static bool read_header(const char *file, struct run_status *status, struct capture *capture)
{
    const struct v1_header header = header_of(file);

    *capture = (struct capture){{header.output.total, header.output.head, header.output.tail},
                                header.output.start,
                                header.output.head_room,
                                header.output.ring_room};
    status->phase = header.start.started ? PHASE_STARTED : PHASE_WAITING;
    status->started.ms = header.start.started_ms;
    if (header.end.ended) {
        *status = (struct run_status){
            .phase = PHASE_ENDED,
            .end_cause = (enum end_cause)header.end.cause,
            .started = {header.end.started_ms},
            .finished = {header.end.finished_ms},
            .exit_code = (int)header.end.exit_code,
            .signal = (int)header.end.signal,
            .duration_ms = header.end.duration_ms,
            .cpu_ms = header.end.cpu_ms,
            .max_rss_kb = header.end.max_rss_kb,
            .standing = {header.end.fence, header.end.failures, header.end.stale},
        };
        memcpy(status->message, header.end.message,
               MIN(sizeof(status->message), sizeof(header.end.message)) - 1);
    }
    return IS_INTACT(header.end) && IS_INTACT(header.start) && IS_INTACT(header.output);
}

static int64_t request_end(const char *file)
{
    const struct v1_header header = header_of(file);
    int64_t end = sizeof(header);

    for (int i = 0; i < V1_TEXT_COUNT; i++) {
        if (header.text_sizes[i] < 1 || header.text_sizes[i] > INT32_MAX)
            return -1;
        end += header.text_sizes[i];
    }
    return header.input_size < 0 || header.input_size > INT32_MAX ? -1 : end + header.input_size;
}

static bool read_request(const char *file, size_t size, struct run_request *request)
{
    const struct v1_header header = header_of(file);
    const char **texts[V1_TEXT_COUNT] = {&request->name, &request->slot, &request->cluster,
                                         &request->def};
    const char *at = file + sizeof(header);

    for (int i = 0; i < V1_TEXT_COUNT; i++) {
        *texts[i] = at;
        at += header.text_sizes[i];
        if (at[-1])
            return false;
    }
    request->task = (enum task)header.task;
    request->id = header.id;
    request->attempt = (int)header.attempt;
    request->owner = (uint32_t)header.owner;
    request->input = header.has_input ? at : NULL;
    request->input_size = (size_t)(file + size - at);
    return def_is_sound(request->def, (size_t)header.text_sizes[V1_DEF]);
}

const struct runfile_layout runfile_v1 = {
    .magic = "aecron1",
    .header_size = sizeof(struct v1_header),
    .read_header = read_header,
    .request_end = request_end,
    .read_request = read_request,
};
