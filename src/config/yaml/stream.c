#include "config/yaml/stream.h"

#include <ctype.h>
#include <string.h>

#include "base/base64.h"
#include "base/mem.h"
#include "config/yaml/anchor.h"
#include "config/yaml/syntax.h"

#define EVENTS_PER_CALL 64

/* An entry that defines an anchor cannot be freed, so its weight counts several times. */
#define KEPT_WEIGHT_FACTOR 4

/* Nodes are chained in the order of their creation, and freed from the newest back to a mark. */
struct node_block {
    struct node_block *older;
    struct node node;
    char text[];
};

/* A collection that has not ended yet. */
struct yaml_level {
    struct node *node, *last;
    struct node *key; /* a key whose value has not come yet */
    char *anchor;
    bool is_flow, is_long;
};

struct yaml_stream {
    const struct report *report;
    const char *long_key;
    struct yamltext source;
    yaml_parser_t parser;
    bool failed;

    struct yaml_level levels[STREAM_MAX_DEPTH + 1]; /* the first is the document */
    int depth;
    struct anchors anchors;
    size_t alias_weight;

    struct node_block *newest;
    struct node_block *entry_mark; /* the newest node when the current entry began */
    size_t entry_anchors;          /* the number of anchors when the current entry began */
    enum stream_item item;         /* what to hand over, or was handed over last */
    const struct node *result;
};

struct yaml_stream *stream_new(const char *content, size_t size, const char *long_key,
                               const struct report *report)
{
    struct yaml_stream *stream = mem_zalloc(sizeof(*stream));

    stream->report = report;
    stream->long_key = long_key;
    stream->failed = !yamltext_init(&stream->source, content, size, report);
    if (!yaml_parser_initialize(&stream->parser))
        abort();
    yaml_parser_set_input_string(&stream->parser, (const unsigned char *)stream->source.text,
                                 stream->source.size);
    return stream;
}

static void free_nodes(struct yaml_stream *stream, const struct node_block *mark)
{
    while (stream->newest != mark) {
        struct node_block *block = stream->newest;
        stream->newest = block->older;
        free(block);
    }
}

void stream_free(struct yaml_stream *stream)
{
    if (!stream)
        return;
    for (int i = 1; i <= stream->depth; i++)
        free(stream->levels[i].anchor);
    free_nodes(stream, NULL);
    anchors_destroy(&stream->anchors);
    yaml_parser_delete(&stream->parser);
    yamltext_destroy(&stream->source);
    free(stream);
}

static struct node *node_new(struct yaml_stream *stream, enum node_kind kind,
                             const yaml_event_t *event, const char *text, size_t size)
{
    struct node_block *block = mem_resize(NULL, 1, sizeof(*block) + size + 1);

    memcpy(block->text, text, size);
    block->text[size] = '\0';
    block->node = (struct node){.kind = kind,
                                .place = syntax_place(event->start_mark),
                                .text = block->text,
                                .in_flow = stream->levels[stream->depth].is_flow,
                                .weight = STREAM_NODE_WEIGHT + size};
    block->older = stream->newest;
    stream->newest = block;
    return &block->node;
}

static bool spend(struct yaml_stream *stream, size_t weight, struct file_position place)
{
    stream->alias_weight += weight;
    return stream->alias_weight <= STREAM_MAX_ALIAS_WEIGHT ||
           report_error(stream->report, place,
                        "anchors and aliases expand beyond the maximum of %s; use defaults instead",
                        size_rough(STREAM_MAX_ALIAS_WEIGHT).text);
}

static bool check_depth(const struct yaml_stream *stream, const struct node *node)
{
    return stream->depth + node->height <= STREAM_MAX_DEPTH ||
           report_error(stream->report, node->place, "nested deeper than the maximum of %d",
                        STREAM_MAX_DEPTH);
}

static bool link_node(struct yaml_stream *stream, struct yaml_level *level, struct node *node)
{
    *(level->last ? &level->last->next : &level->node->first) = node;
    level->last = node;
    level->node->height = MAX(level->node->height, node->height + 1);
    level->node->weight += node->weight;
    return level->node->weight <= STREAM_MAX_TREE_WEIGHT ||
           report_error(stream->report, node->place,
                        "with its aliases expanded, this part exceeds the maximum of %s",
                        size_rough(STREAM_MAX_TREE_WEIGHT).text);
}

static void begin_entry(struct yaml_stream *stream)
{
    stream->entry_mark = stream->newest;
    stream->entry_anchors = stream->anchors.count;
}

static bool hand_over_entry(struct yaml_stream *stream, struct node *key, struct node *value)
{
    key->next = value;
    stream->item = STREAM_ENTRY;
    stream->result = key;
    if (stream->anchors.count == stream->entry_anchors)
        return true;
    begin_entry(stream);
    return spend(stream, KEPT_WEIGHT_FACTOR * (key->weight + value->weight), key->place);
}

/* Give a finished node to the collection that holds it. */
static bool attach(struct yaml_stream *stream, struct node *node, char *anchor)
{
    struct yaml_level *level = &stream->levels[stream->depth];
    struct node *key = level->key;

    if (anchor)
        anchors_add(&stream->anchors, anchor, node);
    if (stream->depth == 0) {
        level->node = node;
        return true;
    }
    if (level->node->kind == NODE_LIST)
        return link_node(stream, level, node);
    level->key = key ? NULL : node;
    if (!key)
        return true;
    if (level->is_long && !node_is_merge(key))
        return hand_over_entry(stream, key, node);
    if (level->is_long)
        begin_entry(stream);
    return link_node(stream, level, key) && link_node(stream, level, node);
}

static bool has_open_quote(const char *text)
{
    char quote = '\0';

    for (; *text; text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else if (*text == '\\' && text[1] && quote != '\'')
            text++;
    }
    return quote;
}

static bool is_cut(struct yamltext *source, const struct node *node, yaml_mark_t end)
{
    size_t at = yamltext_offset(source, syntax_place(end)), start = at;

    while (isblank((unsigned char)yamltext_byte(source, at)))
        at++;
    if (yamltext_byte(source, at) != '#')
        return false;
    return (at == start + 1 && isgraph((unsigned char)yamltext_byte(source, at + 1))) ||
           has_open_quote(node->text);
}

static void refuse_tag(const struct yaml_stream *stream, struct file_position place)
{
    report_add(stream->report, true, place,
               "YAML takes a leading ! for a tag, and drops it; put quotes around the value");
}

static bool on_scalar(struct yaml_stream *stream, const yaml_event_t *event)
{
    const char *tag = (const char *)event->data.scalar.tag;
    const char *text = (const char *)event->data.scalar.value;
    size_t size = event->data.scalar.length;
    bool is_binary = tag && strcmp(tag, "tag:yaml.org,2002:binary") == 0;
    struct buf bytes = {0};
    bool decoded = is_binary && base64_decode(&bytes, text);

    if (decoded) {
        text = buf_str(&bytes);
        size = bytes.len;
    }
    struct node *node = node_new(stream, NODE_BAD, event, text, size);
    buf_destroy(&bytes);
    if (is_binary && !decoded)
        report_add(stream->report, true, node->place, "a !!binary value must be base64");
    else if (tag && !is_binary && strcmp(tag, YAML_STR_TAG) != 0)
        refuse_tag(stream, node->place);
    else if (strlen(node->text) != size)
        report_add(stream->report, true, node->place, "a value cannot hold a NUL byte");
    else
        node->kind = NODE_SCALAR;
    node->plain =
        node->kind == NODE_SCALAR && !tag && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node->cut = node->plain && size && stream->levels[stream->depth].key &&
                stream->source.has_comments && is_cut(&stream->source, node, event->end_mark);
    return attach(stream, node, mem_strdup((const char *)event->data.scalar.anchor));
}

static bool on_alias(struct yaml_stream *stream, const yaml_event_t *event)
{
    const struct node *target =
        anchors_use(&stream->anchors, (const char *)event->data.alias.anchor);
    struct node *node = node_new(stream, NODE_BAD, event, "", 0);
    struct file_position place = node->place;

    if (!target) {
        report_add(stream->report, true, place,
                   "no anchor above has the name of this alias; if the * is part of the value, put "
                   "quotes around it");
        return attach(stream, node, NULL);
    }
    *node = *target;
    node->place = place;
    node->next = NULL;
    return spend(stream, node->weight, place) && check_depth(stream, node) &&
           attach(stream, node, NULL);
}

static bool open_level(struct yaml_stream *stream, enum node_kind kind, const yaml_event_t *event,
                       const yaml_char_t *anchor, const yaml_char_t *tag, bool is_flow)
{
    const struct node *key = stream->levels[stream->depth].key;
    struct node *node = node_new(stream, kind, event, "", 0);
    /* An anchored mapping must stay whole for its aliases. */
    bool is_long = kind == NODE_MAPPING && stream->depth == 1 && key && !anchor &&
                   stream->long_key && strcmp(key->text, stream->long_key) == 0;

    node->height = 1;
    if (!check_depth(stream, node))
        return false;
    if (tag)
        refuse_tag(stream, node->place);
    stream->levels[++stream->depth] =
        (struct yaml_level){.node = node,
                            .anchor = mem_strdup((const char *)anchor),
                            .is_flow = is_flow,
                            .is_long = is_long};
    if (is_long)
        begin_entry(stream);
    return true;
}

static bool close_level(struct yaml_stream *stream)
{
    const struct yaml_level *level = &stream->levels[stream->depth--];

    return attach(stream, level->node, level->anchor);
}

static bool on_event(struct yaml_stream *stream, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return on_scalar(stream, event);
    case YAML_ALIAS_EVENT:
        return on_alias(stream, event);
    case YAML_SEQUENCE_START_EVENT:
        return open_level(stream, NODE_LIST, event, event->data.sequence_start.anchor,
                          event->data.sequence_start.tag,
                          event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE);
    case YAML_MAPPING_START_EVENT:
        return open_level(stream, NODE_MAPPING, event, event->data.mapping_start.anchor,
                          event->data.mapping_start.tag,
                          event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return close_level(stream);
    case YAML_DOCUMENT_END_EVENT:
        anchors_check_used(&stream->anchors, stream->report);
        stream->item = STREAM_DOCUMENT;
        stream->result = stream->levels[0].node;
        return true;
    case YAML_STREAM_END_EVENT:
        stream->item = STREAM_END;
        return true;
    default:
        return true;
    }
}

/* Might the parser be inside environment variables? A key that starts with x- may hold them for
 * an alias. */
static bool is_in_env(const struct yaml_stream *stream)
{
    for (int i = 1; i <= stream->depth; i++) {
        const struct node *key = stream->levels[i].key;
        if (key && (strcmp(key->text, "env") == 0 || (i == 1 && strncmp(key->text, "x-", 2) == 0)))
            return true;
    }
    return false;
}

static bool read_event(struct yaml_stream *stream)
{
    yaml_event_t event;

    if (!yaml_parser_parse(&stream->parser, &event)) {
        syntax_explain(&stream->parser, &stream->source, is_in_env(stream), stream->report);
        return false;
    }
    bool ok = on_event(stream, &event);
    yaml_event_delete(&event);
    return ok;
}

static void forget_result(struct yaml_stream *stream)
{
    if (stream->item == STREAM_ENTRY) {
        free_nodes(stream, stream->entry_mark);
    } else if (stream->item == STREAM_DOCUMENT) {
        free_nodes(stream, NULL);
        anchors_destroy(&stream->anchors);
    }
    if (stream->item != STREAM_END)
        stream->item = STREAM_MORE;
}

enum stream_item stream_next(struct yaml_stream *stream, const struct node **node)
{
    forget_result(stream);
    if (!stream->failed && stream->source.screened < stream->source.size) {
        stream->failed = !yamltext_screen(&stream->source, stream->report);
    } else {
        for (int i = 0; i < EVENTS_PER_CALL && !stream->failed && stream->item == STREAM_MORE; i++)
            stream->failed = !read_event(stream);
    }
    *node = stream->result;
    return stream->failed ? STREAM_FAILED : stream->item;
}
