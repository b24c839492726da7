/* The secrets form an Aho-Corasick automaton: a trie in which each node also links to the node of
 * its longest proper suffix. After each byte of output, the current node is the longest end of the
 * output that begins a secret. No later match can start before that end, so whatever precedes it is
 * final, and is passed on.
 *
 * The trie is built level by level from the sorted secrets. The children of a node are therefore
 * neighbours, and one memchr() over their bytes finds the next node. */
#include "base/mask.h"

#include "base/mem.h"

/* A name replaces as few as MASK_MIN_BYTES, so its size limits how much the output can grow. */
#define NAME_SHOWN_BYTES 64

struct secret {
    const char *name, *value;
    uint32_t size;
};

/* Node 0 is the root. */
struct mask_node {
    uint32_t children; /* the first; they end where those of the next node begin */
    uint32_t suffix;
    uint32_t depth;
    uint32_t secret; /* 1 + the index of the longest secret that ends here, or 0 */
};

/* Bytes of the stream that secrets cover. */
struct masked_span {
    int64_t start, end;
    const char *name;
};

struct mask {
    char *pairs;
    struct secret *secrets;
    size_t secret_count;
    struct mask_node *nodes;
    char *bytes; /* for each node, the byte that leads to it */
    uint32_t node_count, current;

    struct buf text;  /* the stream from the offset `base` on */
    struct buf spans; /* of struct masked_span, in order and apart */
    size_t spans_passed;
    int64_t base, passed; /* the stream before `passed` has gone out, as text or as names */
};

/* The secrets that pass through a node. */
struct secret_range {
    uint32_t first, end;
};

static int by_value_then_place(const void *left, const void *right)
{
    const struct secret *a = left, *b = right;
    int order = strcmp(a->value, b->value);

    return order ? order : (a->value > b->value) - (a->value < b->value);
}

static void list_secrets(struct mask *mask, size_t size)
{
    for (char *pair = mask->pairs, *end; pair < mask->pairs + size; pair = end + 1) {
        char *value = strchr(pair, '=');
        end = pair + strlen(pair);
        if (!value || end - value <= MASK_MIN_BYTES)
            continue;
        *value++ = '\0';
        *ARRAY_PUSH(mask->secrets, mask->secret_count) =
            (struct secret){pair, value, (uint32_t)(end - value)};
    }
    if (mask->secrets)
        qsort(mask->secrets, mask->secret_count, sizeof(*mask->secrets), by_value_then_place);
}

static uint32_t follow(const struct mask *mask, uint32_t node, char byte)
{
    for (;; node = mask->nodes[node].suffix) {
        uint32_t first = mask->nodes[node].children, end = mask->nodes[node + 1].children;
        const char *child = memchr(mask->bytes + first, byte, end - first);
        if (child || node == 0)
            return child ? (uint32_t)(child - mask->bytes) : 0;
    }
}

/* Every node of a lesser depth has its children by now, which is all that follow() looks at. */
static void add_children(struct mask *mask, uint32_t parent, struct secret_range *ranges)
{
    const struct secret *secrets = mask->secrets;
    uint32_t depth = mask->nodes[parent].depth, end = ranges[parent].end;

    mask->nodes[parent].children = mask->node_count;
    for (uint32_t first = ranges[parent].first, next; first < end; first = next) {
        char byte = secrets[first].value[depth];
        for (next = first + 1; next < end && secrets[next].value[depth] == byte;)
            next++;
        if (!byte)
            continue;
        uint32_t suffix = parent ? follow(mask, mask->nodes[parent].suffix, byte) : 0;
        mask->nodes[mask->node_count] = (struct mask_node){
            .suffix = suffix,
            .depth = depth + 1,
            .secret = secrets[first].size == depth + 1 ? first + 1 : mask->nodes[suffix].secret};
        mask->bytes[mask->node_count] = byte;
        ranges[mask->node_count++] = (struct secret_range){first, next};
    }
}

struct mask *mask_new(const char *pairs, size_t size)
{
    struct mask *mask = mem_zalloc(sizeof(*mask));
    struct secret_range *ranges = mem_resize(NULL, size + 1, sizeof(*ranges));

    mask->pairs = mem_copy(pairs, size);
    list_secrets(mask, size);
    mask->nodes = mem_zalloc((size + 2) * sizeof(*mask->nodes));
    mask->bytes = mem_zalloc(size + 2);
    ranges[mask->node_count++] = (struct secret_range){0, (uint32_t)mask->secret_count};
    for (uint32_t node = 0; node < mask->node_count; node++)
        add_children(mask, node, ranges);
    mask->nodes[mask->node_count].children = mask->node_count;
    free(ranges);
    return mask;
}

void mask_free(struct mask *mask)
{
    if (!mask)
        return;
    free(mask->pairs);
    free(mask->secrets);
    free(mask->nodes);
    free(mask->bytes);
    buf_destroy(&mask->text);
    buf_destroy(&mask->spans);
    free(mask);
}

static size_t span_count(const struct mask *mask)
{
    return mask->spans.len / sizeof(struct masked_span);
}

static struct masked_span span_at(const struct mask *mask, size_t index)
{
    struct masked_span span;

    memcpy(&span, mask->spans.data + index * sizeof(span), sizeof(span));
    return span;
}

/* The new span takes in the waiting ones that it overlaps. */
static void add_span(struct mask *mask, const struct secret *secret, int64_t end)
{
    struct masked_span span = {end - secret->size, end, secret->name};

    for (size_t count = span_count(mask); count > mask->spans_passed; count--) {
        struct masked_span last = span_at(mask, count - 1);
        if (last.end <= span.start)
            break;
        if (last.start < span.start)
            span = (struct masked_span){last.start, end, last.name};
        buf_set_len(&mask->spans, mask->spans.len - sizeof(span));
    }
    /* It overlaps a span whose name has gone out, and that name stands for it too. */
    if (span.start < mask->passed)
        mask->passed = end;
    else
        buf_add(&mask->spans, &span, sizeof(span));
}

static void pass_text(struct mask *mask, int64_t until, struct buf *out)
{
    if (until <= mask->passed)
        return;
    buf_add(out, mask->text.data + (mask->passed - mask->base), (size_t)(until - mask->passed));
    mask->passed = until;
}

/* Each buffer is moved up only when half of it is spent, which keeps tiny reads linear. */
static void forget_passed(struct mask *mask)
{
    size_t spent = (size_t)(mask->passed - mask->base);

    if (spent > mask->text.len / 2) {
        buf_consume(&mask->text, spent);
        mask->base = mask->passed;
    }
    if (mask->spans_passed > span_count(mask) / 2) {
        buf_consume(&mask->spans, mask->spans_passed * sizeof(struct masked_span));
        mask->spans_passed = 0;
    }
}

static void pass_on(struct mask *mask, struct buf *out)
{
    int64_t final = mask->base + (int64_t)mask->text.len - mask->nodes[mask->current].depth;

    for (; mask->spans_passed < span_count(mask); mask->spans_passed++) {
        struct masked_span span = span_at(mask, mask->spans_passed);
        if (span.start >= final)
            break;
        pass_text(mask, span.start, out);
        buf_printf(out, "${%.*s}", NAME_SHOWN_BYTES, span.name);
        mask->passed = span.end;
    }
    pass_text(mask, final, out);
    forget_passed(mask);
}

void mask_add(struct mask *mask, const char *data, size_t size, struct buf *out)
{
    int64_t end = mask->base + (int64_t)mask->text.len;

    buf_add(&mask->text, data, size);
    for (size_t i = 0; i < size; i++) {
        mask->current = follow(mask, mask->current, data[i]);
        uint32_t secret = mask->nodes[mask->current].secret;
        end++;
        if (secret)
            add_span(mask, &mask->secrets[secret - 1], end);
    }
    pass_on(mask, out);
}

void mask_finish(struct mask *mask, struct buf *out)
{
    mask->current = 0;
    pass_on(mask, out);
}
