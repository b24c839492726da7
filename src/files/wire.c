#include "files/wire.h"

#include "base/hash.h"
#include "sys/file.h"

/* The name and the data follow it, each with a NUL. Both ends are on one host. */
struct file_record_head {
    uint32_t kind, flags, format, uid;
    int32_t error;
    uint32_t name_size;
    uint64_t number, size;
};

static void put_head_and_name(struct buf *out, const struct file_record *record)
{
    const char *name = record->name ? record->name : "";
    struct file_record_head head = {record->kind,   record->flags, record->format,
                                    record->uid,    record->error, (uint32_t)strlen(name),
                                    record->number, record->size};

    buf_add(out, &head, sizeof(head));
    buf_add(out, name, head.name_size + 1);
}

void file_record_put(struct buf *out, const struct file_record *record)
{
    put_head_and_name(out, record);
    buf_add(out, record->data, record->size);
    buf_add_char(out, '\0');
}

bool file_record_send(int fd, const struct file_record *record)
{
    struct buf head = {0};

    put_head_and_name(&head, record);
    bool ok = file_write_fd(fd, head.data, head.len) &&
              file_write_fd(fd, record->data, record->size) && file_write_fd(fd, "", 1);
    buf_destroy(&head);
    return ok;
}

void file_record_put_text(struct buf *out, struct file_record record, const char *text)
{
    record.data = text;
    record.size = strlen(text);
    file_record_put(out, &record);
}

bool file_record_take(const char *bytes, size_t size, size_t *offset, struct file_record *record)
{
    struct file_record_head head;
    size_t left = size - *offset;

    if (left < sizeof(head))
        return false;
    memcpy(&head, bytes + *offset, sizeof(head));
    size_t whole = sizeof(head) + head.name_size + 1 + head.size + 1;
    if (head.size > left || whole > left)
        return false;
    const char *name = bytes + *offset + sizeof(head);
    *record = (struct file_record){head.kind,  head.flags,  head.format, head.uid,
                                   head.error, head.number, name,        name + head.name_size + 1,
                                   head.size};
    *offset += whole;
    return true;
}

uint64_t file_record_known(const char *path, uint64_t fingerprint)
{
    return hash_text(fingerprint, path);
}
