#include "config/yaml/writer.h"

#include <assert.h>
#include <strings.h>
#include <yaml.h>

#include "base/base64.h"
#include "base/mem.h"
#include "base/text.h"

struct job_writer {
    yaml_emitter_t emitter;
};

/* choose_style() puts text with such controls in double quotes, where an escape means the same. */
static int append(void *out, unsigned char *bytes, size_t size)
{
    text_escape_unicode(out, (const char *)bytes, size);
    return 1;
}

/* Only a lack of memory, or events out of order, can make libyaml fail here. */
static void emit(struct job_writer *writer, int made, yaml_event_t *event)
{
    if (!made || !yaml_emitter_emit(&writer->emitter, event))
        abort();
}

static void emit_scalar(struct job_writer *writer, const char *tag, const char *text, size_t size,
                        yaml_scalar_style_t style)
{
    yaml_event_t event;

    emit(writer,
         yaml_scalar_event_initialize(&event, NULL, (yaml_char_t *)tag, (yaml_char_t *)text,
                                      (int)size, !tag, !tag, style),
         &event);
}

static void emit_word(struct job_writer *writer, const char *word)
{
    emit_scalar(writer, NULL, word, strlen(word), YAML_PLAIN_SCALAR_STYLE);
}

/* Would a YAML reader, ours or another, take the unquoted text for another type, such as a
 * number, a boolean or null? */
static bool looks_typed(const char *text, size_t size)
{
    static const char *const words[] = {"",    "~",  "null", "<<",  "=", "true", "false",
                                        "yes", "no", "on",   "off", "y", "n"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strlen(words[i]) == size && strncasecmp(words[i], text, size) == 0)
            return true;
    }
    return strspn(text, "0123456789+-.:_exoTZ ") >= size && strcspn(text, "0123456789") < size;
}

/* libyaml falls back on quotes where the style cannot hold the text. */
static yaml_scalar_style_t choose_style(const char *text, size_t size)
{
    /* Only double quotes can escape controls, and the Unicode line breaks that our reader refuses.
     */
    if (text_needs_unicode_escape(text, size) || memmem(text, size, "\xe2\x80\xa8", 3) ||
        memmem(text, size, "\xe2\x80\xa9", 3) || looks_typed(text, size))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return memchr(text, '\n', size) ? YAML_LITERAL_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE;
}

static void emit_text(struct job_writer *writer, const char *text, size_t size)
{
    struct buf encoded = {0};

    if (text_is_utf8(text, size)) {
        emit_scalar(writer, NULL, text, size, choose_style(text, size));
        return;
    }
    base64_encode(&encoded, text, size);
    emit_scalar(writer, "tag:yaml.org,2002:binary", encoded.data, encoded.len,
                YAML_PLAIN_SCALAR_STYLE);
    buf_destroy(&encoded);
}

static void open_mapping(struct job_writer *writer)
{
    yaml_event_t event;

    emit(writer,
         yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE),
         &event);
}

static void close_mapping(struct job_writer *writer)
{
    yaml_event_t event;

    emit(writer, yaml_mapping_end_event_initialize(&event), &event);
}

static void emit_value(struct job_writer *writer, enum field_id id, const char *value)
{
    enum field_type type = fields[id].type;

    if ((id == FIELD_SCHEDULE || id == FIELD_ON_CALENDAR) && text_is_utf8(value, strlen(value)))
        emit_scalar(writer, NULL, value, strlen(value), YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    else if (type == TYPE_TEXT || type == TYPE_INSTANT || type == TYPE_OCTAL)
        emit_text(writer, value, strlen(value));
    else
        emit_word(writer, value);
}

static void emit_pairs(struct job_writer *writer, const char *first)
{
    open_mapping(writer);
    for (const char *pair = first; pair; pair = values_next(pair)) {
        size_t name_size = strcspn(pair, "=");
        assert(pair[name_size]);
        emit_text(writer, pair, name_size);
        emit_text(writer, pair + name_size + 1, strlen(pair + name_size + 1));
    }
    close_mapping(writer);
}

static void emit_list(struct job_writer *writer, enum field_id id, const char *first)
{
    yaml_event_t event;

    emit(writer,
         yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_FLOW_SEQUENCE_STYLE),
         &event);
    for (const char *value = first; value; value = values_next(value))
        emit_value(writer, id, value);
    emit(writer, yaml_sequence_end_event_initialize(&event), &event);
}

static void emit_field(struct job_writer *writer, const char *key, enum field_id id,
                       const char *first)
{
    emit_word(writer, key);
    if (id != FIELD_ARGV && !*first)
        emit_word(writer, "null");
    else if (fields[id].flags & FIELD_PAIRS)
        emit_pairs(writer, first);
    else if (id == FIELD_ARGV || values_next(first))
        emit_list(writer, id, first);
    else
        emit_value(writer, id, first);
}

/* Emit the fields in the same group as `first`, such as all of retry.*, and clear their values. */
static void emit_group(struct job_writer *writer, const char **values, enum field_id first)
{
    const char *group = fields[first].key;
    size_t len = strcspn(group, ".");

    emit_scalar(writer, NULL, group, len, YAML_PLAIN_SCALAR_STYLE);
    open_mapping(writer);
    for (enum field_id id = first; id < FIELD_COUNT; id++) {
        if (values[id] && strncmp(fields[id].key, group, len + 1) == 0) {
            emit_field(writer, fields[id].key + len + 1, id, values[id]);
            values[id] = NULL;
        }
    }
    close_mapping(writer);
}

static void emit_def(struct job_writer *writer, const char *def)
{
    const char *values[FIELD_COUNT] = {0};

    DEF_EACH (item, def) {
        if (!values[item_field(item)])
            values[item_field(item)] = item_value(item);
    }
    open_mapping(writer);
    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (id == FIELD_SANDBOX && def_has_plain_sandbox(def))
            emit_field(writer, fields[id].flag, id, values[id]);
        else if (values[id] && strchr(fields[id].key, '.'))
            emit_group(writer, values, id);
        else if (values[id])
            emit_field(writer, field_written_key(id), id, values[id]);
    }
    close_mapping(writer);
}

struct job_writer *job_writer_new(struct buf *out, const char *owner, const char *defaults)
{
    struct job_writer *writer = mem_zalloc(sizeof(*writer));
    yaml_event_t event;

    if (!yaml_emitter_initialize(&writer->emitter))
        abort();
    yaml_emitter_set_output(&writer->emitter, append, out);
    yaml_emitter_set_unicode(&writer->emitter, 1);
    yaml_emitter_set_width(&writer->emitter, -1);
    emit(writer, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event);
    emit(writer, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1), &event);
    open_mapping(writer);
    if (owner) {
        emit_word(writer, "owner");
        emit_text(writer, owner, strlen(owner));
    }
    if (*defaults) {
        emit_word(writer, "defaults");
        emit_def(writer, defaults);
    }
    emit_word(writer, "jobs");
    open_mapping(writer);
    return writer;
}

void job_writer_add(struct job_writer *writer, const char *name, const char *def)
{
    emit_text(writer, name, strlen(name));
    emit_def(writer, def);
}

void job_writer_finish(struct job_writer *writer)
{
    yaml_event_t event;

    close_mapping(writer);
    close_mapping(writer);
    emit(writer, yaml_document_end_event_initialize(&event, 1), &event);
    emit(writer, yaml_stream_end_event_initialize(&event), &event);
    yaml_emitter_delete(&writer->emitter);
    free(writer);
}

void writer_one_job(struct buf *out, const char *name, const char *def)
{
    struct job_writer *writer = job_writer_new(out, NULL, "");

    job_writer_add(writer, name, def);
    job_writer_finish(writer);
}
