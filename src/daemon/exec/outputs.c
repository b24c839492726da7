#include "daemon/exec/outputs.h"

#include "engine/quota.h"
#include "store/history.h"
#include "sys/file.h"

/* A commit with this much output is still short, so the claims behind it are not late. An output
 * that is smaller than a page always goes with its history entry. */
#define BYTES_PER_COMMIT MIB
#define SMALL_BYTES (4 * KIB)

/* While commits fail, files that would be lost otherwise are copied to memory, up to this. */
#define HELD_MAX_BYTES (16 * MIB)

/* A file beyond these is closed, and opened again by its path when it is needed. */
#define OPEN_FILES_MAX 24

struct unsaved_output {
    struct list_node node;
    struct run_file file;
    int64_t offset, total;
    int piece;
    bool is_evidence;
    int64_t commit; /* that has its last piece */
};

struct outputs {
    struct commit_parts parts;
    struct commit *commit;
    struct list copying, saving;
    size_t open_files;
};

static void close_file(struct outputs *outputs, struct unsaved_output *copy)
{
    outputs->open_files -= copy->file.fd >= 0;
    file_close(&copy->file.fd);
}

static void copy_free(struct outputs *outputs, struct unsaved_output *copy)
{
    close_file(outputs, copy);
    quota_count_output(outputs->parts.database->engine, copy->file.owner,
                       -copy->file.counted_bytes);
    run_file_destroy(&copy->file);
    list_node_move(&copy->node, NULL);
    free(copy);
}

/* The file is closed first, because the last close of a removed file waits for the disk. */
static void remove_file(struct outputs *outputs, struct unsaved_output *copy)
{
    close_file(outputs, copy);
    if (copy->file.path)
        writer_remove(outputs->parts.process->writer, copy->file.path);
    copy_free(outputs, copy);
}

static void read_piece(const struct unsaved_output *copy, int64_t *offset, struct buf *out)
{
    int reopened = copy->file.fd < 0 && copy->file.path ? run_file_open(copy->file.path) : -1;

    runfile_read_output(MAX(copy->file.fd, reopened), offset, HISTORY_PIECE_BYTES, out);
    file_close(&reopened);
}

static void end_copy(struct outputs *outputs, struct unsaved_output *copy)
{
    /* While commits fail, files would otherwise pile up on a disk that may be full. */
    if (commit_failure(outputs->commit) && !(copy->is_evidence && copy->file.path)) {
        remove_file(outputs, copy);
        return;
    }
    copy->commit = commit_need(outputs->commit, LEDGER_SOON);
    if (outputs->open_files > OPEN_FILES_MAX)
        close_file(outputs, copy);
    list_node_move(&copy->node, &outputs->saving);
}

static void drop_output(struct outputs *outputs, struct unsaved_output *copy)
{
    history_drop_output(&outputs->parts.database->deferred, copy->file.id);
    end_copy(outputs, copy);
}

/* False if that was the last piece, and so the end of `copy` for the caller. */
static bool copy_piece(struct outputs *outputs, struct unsaved_output *copy)
{
    struct buf piece = {0};

    read_piece(copy, &copy->offset, &piece);
    size_t size = piece.len;
    if (size > 0)
        history_put_output(&outputs->parts.database->deferred, copy->file.id, copy->piece++,
                           copy->offset, piece.data, size);
    buf_destroy(&piece);
    copy->offset += (int64_t)size;
    if (size > 0 && copy->offset < copy->total)
        return true;
    /* The end of an output may be missing from its file, but a file that gives nothing is lost. */
    (copy->piece == 0 ? drop_output : end_copy)(outputs, copy);
    return false;
}

static size_t deferred_bytes(const struct outputs *outputs)
{
    return batch_size(&outputs->parts.database->deferred);
}

/* A file in memory cannot be opened again, so it is copied or given up if too many are open. */
static void save_descriptor(struct outputs *outputs, struct unsaved_output *copy)
{
    if (copy->file.path) {
        close_file(outputs, copy);
        return;
    }
    while (deferred_bytes(outputs) < HELD_MAX_BYTES) {
        if (!copy_piece(outputs, copy))
            return;
    }
    drop_output(outputs, copy);
}

void outputs_add(struct outputs *outputs, struct run_file file, int64_t total, bool is_evidence)
{
    struct unsaved_output *copy = mem_zalloc(sizeof(*copy));

    *copy = (struct unsaved_output){.file = file, .total = total, .is_evidence = is_evidence};
    outputs->open_files += file.fd >= 0;
    list_node_move(&copy->node, &outputs->copying);
    if (total == 0) {
        end_copy(outputs, copy);
        return;
    }
    bool is_small = total <= SMALL_BYTES && deferred_bytes(outputs) < HELD_MAX_BYTES;
    if ((!is_small || copy_piece(outputs, copy)) && outputs->open_files > OPEN_FILES_MAX)
        save_descriptor(outputs, copy);
}

void outputs_work(struct outputs *outputs)
{
    aeEventLoop *loop = outputs->parts.database->engine->loop;

    while (outputs->copying.first) {
        struct unsaved_output *copy =
            LIST_FIRST_ITEM(&outputs->copying, struct unsaved_output, node.link);
        if (deferred_bytes(outputs) >= BYTES_PER_COMMIT) {
            if (!commit_failure(outputs->commit))
                commit_need(outputs->commit, LEDGER_NOW);
            return;
        }
        /* The copies take turns, so that a small one does not wait for a large one. */
        list_node_move(&copy->node, &outputs->copying);
        copy_piece(outputs, copy);
        if (aeSliceIsOver(loop)) {
            aeSkipNextWait(loop);
            return;
        }
    }
}

static const struct unsaved_output *find(const struct list *list, int64_t run_id)
{
    LIST_EACH (copy, list, struct unsaved_output, node.link) {
        if (copy->file.id == run_id && copy->total > 0)
            return copy;
    }
    return NULL;
}

bool outputs_read(const struct outputs *outputs, int64_t run_id, int64_t *offset, struct buf *out)
{
    const struct unsaved_output *copy = find(&outputs->copying, run_id);

    if (!copy && !(copy = find(&outputs->saving, run_id)))
        return false;
    read_piece(copy, offset, out);
    return true;
}

/* What a failed commit held is in every later one, so any later success will do. */
static void on_commit(void *context, const struct event *commit)
{
    struct outputs *outputs = context;

    LIST_EACH (copy, &outputs->saving, struct unsaved_output, node.link) {
        if (commit->text || copy->commit > commit->number)
            return;
        remove_file(outputs, copy);
    }
}

struct outputs *outputs_new(const struct commit_parts *parts, struct commit *commit,
                            struct events *events)
{
    struct outputs *outputs = mem_zalloc(sizeof(*outputs));

    *outputs = (struct outputs){.parts = *parts, .commit = commit};
    events_subscribe(events, EVENT_BIT(EVENT_COMMIT), on_commit, outputs);
    return outputs;
}

void outputs_free(struct outputs *outputs)
{
    LIST_EACH (copy, &outputs->copying, struct unsaved_output, node.link)
        copy_free(outputs, copy);
    LIST_EACH (copy, &outputs->saving, struct unsaved_output, node.link)
        copy_free(outputs, copy);
    free(outputs);
}
