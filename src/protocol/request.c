#include "protocol/request.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"

/* How much buffer space a connection may keep from one request to the next. */
#define KEPT_BYTES (16 * KIB)
#define KEPT_WORDS 256

/* Leading zeros must not let a header go on for ever. */
#define HEADER_MAX_DIGITS 20

/* What comes next in the stream. */
enum request_stage {
    STAGE_START,
    STAGE_INLINE,
    STAGE_HEADER, /* the digits after * or $, and their CR */
    STAGE_HEADER_LF,
    STAGE_DOLLAR,
    STAGE_WORD, /* its bytes, and their CR */
    STAGE_WORD_LF,
};

struct request_input {
    const char *at, *end;
};

void request_destroy(struct request *request)
{
    buf_destroy(&request->text);
    free(request->words);
    free(request->sizes);
    *request = (struct request){0};
}

static void reset(struct request *request)
{
    if (request->text.capacity > KEPT_BYTES || request->capacity > KEPT_WORDS)
        request_destroy(request);
    buf_clear(&request->text);
    request->count = request->expected = 0;
}

static void add_word(struct request *request, size_t size)
{
    if (request->count == request->capacity) {
        request->capacity = MAX(request->capacity * 2, 16);
        request->words = mem_resize(request->words, request->capacity, sizeof(*request->words));
        request->sizes = mem_resize(request->sizes, request->capacity, sizeof(*request->sizes));
    }
    request->sizes[request->count++] = size;
}

/* The text may move while it grows, so the pointers to the words are set only at the end. */
static enum parse_status finish(struct request *request)
{
    for (size_t i = 0, at = 0; i < request->count; at += request->sizes[i++] + 1)
        request->words[i] = request->text.data + at;
    request->stage = STAGE_START;
    return PARSE_DONE;
}

#define refuse(err, ...) (error_format(err, 0, __VA_ARGS__), PARSE_BAD)

static enum parse_status unexpected(const char *wanted, char got, struct error *err)
{
    if (isgraph((unsigned char)got))
        return refuse(err, "expected %s, but got '%c'", wanted, got);
    return refuse(err, "expected %s, but got the byte 0x%02x", wanted, (unsigned char)got);
}

static bool is_blank(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Read the escape after a backslash in double quotes, and give the byte that it stands for. */
static char read_escape(struct request_input *line)
{
    static const char letters[] = "nrtba", bytes[] = "\n\r\t\b\a";
    char byte = *line->at++;
    const char *letter = memchr(letters, byte, sizeof(letters) - 1);

    if (byte == 'x' && line->end - line->at >= 2 && isxdigit((unsigned char)line->at[0]) &&
        isxdigit((unsigned char)line->at[1])) {
        char hex[] = {line->at[0], line->at[1], '\0'};
        line->at += 2;
        return (char)strtol(hex, NULL, 16);
    }
    return letter ? bytes[letter - letters] : byte;
}

/* Copy up to the closing quote, which must end the word. */
static bool read_quoted(struct request_input *line, char quote, char **out, struct error *err)
{
    while (line->at < line->end && *line->at != quote) {
        char byte = *line->at++;
        if (byte == '\\' && line->at < line->end && (quote == '"' || *line->at == quote))
            byte = read_escape(line);
        *(*out)++ = byte;
    }
    if (line->at == line->end)
        return error_set(err, "the quote %c is not closed", quote);
    if (++line->at < line->end && !is_blank(*line->at))
        return error_set(err, "a space must follow the closing quote %c", quote);
    return true;
}

/* The line ends with its LF, and is split in place: no word is longer than its spelling. */
static enum parse_status split_line(struct request *request, struct error *err)
{
    char *out = request->text.data;
    struct request_input line = {out, out + request->text.len - 1};

    for (; line.at < line.end; line.at++) {
        char *word = out;
        if (is_blank(*line.at))
            continue;
        while (!is_blank(*line.at)) {
            char byte = *line.at++;
            if (byte != '"' && byte != '\'')
                *out++ = byte;
            else if (!read_quoted(&line, byte, &out, err))
                return PARSE_BAD;
        }
        add_word(request, (size_t)(out - word));
        *out++ = '\0';
    }
    return finish(request);
}

static enum parse_status read_inline(struct request *request, struct request_input *in,
                                     struct error *err)
{
    size_t size = (size_t)(in->end - in->at);
    const char *newline = memchr(in->at, '\n', size);

    if (newline)
        size = (size_t)(newline - in->at) + 1;
    if (request->text.len + size > REQUEST_MAX_INLINE_BYTES)
        return refuse(err, "an inline request exceeds the maximum of %s; send it as an array",
                      size_rough(REQUEST_MAX_INLINE_BYTES).text);
    buf_add(&request->text, in->at, size);
    in->at += size;
    return newline ? split_line(request, err) : PARSE_MORE;
}

static enum parse_status begin_header(struct request *request, struct request_input *in)
{
    in->at++;
    request->number = request->digits = 0;
    request->stage = STAGE_HEADER;
    return PARSE_MORE;
}

static enum parse_status refuse_header(const struct request *request, struct error *err)
{
    if (!request->expected)
        return refuse(err, "a request exceeds the maximum of %d words", REQUEST_MAX_WORDS);
    return refuse(err, "a request exceeds the maximum of %s", size_rough(REQUEST_MAX_BYTES).text);
}

static enum parse_status read_header(struct request *request, struct request_input *in,
                                     struct error *err)
{
    size_t taken = request->text.len - request->count;
    size_t most = request->expected ? REQUEST_MAX_BYTES - taken : REQUEST_MAX_WORDS;

    while (in->at < in->end) {
        char byte = *in->at++;
        if (byte == '\r' && request->digits > 0) {
            request->stage = STAGE_HEADER_LF;
            break;
        }
        if (byte < '0' || byte > '9' || ++request->digits > HEADER_MAX_DIGITS)
            return unexpected("a length and CRLF", byte, err);
        request->number = request->number * 10 + (size_t)(byte - '0');
        if (request->number > most)
            return refuse_header(request, err);
    }
    return PARSE_MORE;
}

static enum parse_status next_word(struct request *request)
{
    request->stage = STAGE_DOLLAR;
    return request->count == request->expected ? finish(request) : PARSE_MORE;
}

static enum parse_status end_header(struct request *request)
{
    if (!request->expected) {
        request->expected = request->number;
        return next_word(request);
    }
    add_word(request, request->number);
    request->stage = STAGE_WORD;
    return PARSE_MORE;
}

/* Memory is taken as the bytes come, not as they are announced. */
static enum parse_status read_word(struct request *request, struct request_input *in,
                                   struct error *err)
{
    size_t size = MIN(request->number, (size_t)(in->end - in->at));
    bool whole = in->at + size < in->end;

    if (whole && in->at[size] != '\r')
        return unexpected("CRLF after a string of the announced length", in->at[size], err);
    /* The CR is copied too, to make room for the NUL. */
    buf_add(&request->text, in->at, size + whole);
    in->at += size + whole;
    request->number -= size;
    if (whole) {
        request->text.data[request->text.len - 1] = '\0';
        request->stage = STAGE_WORD_LF;
    }
    return PARSE_MORE;
}

/* Take one step in the current stage. The input must hold at least one byte. */
static enum parse_status advance(struct request *request, struct request_input *in,
                                 struct error *err)
{
    char byte = *in->at;

    switch (request->stage) {
    case STAGE_START:
        if (byte == '*')
            return begin_header(request, in);
        request->stage = STAGE_INLINE;
        return PARSE_MORE;
    case STAGE_INLINE:
        return read_inline(request, in, err);
    case STAGE_DOLLAR:
        return byte == '$' ? begin_header(request, in) : unexpected("'$' and a string", byte, err);
    case STAGE_HEADER:
        return read_header(request, in, err);
    case STAGE_WORD:
        return read_word(request, in, err);
    default:
        if (byte != '\n')
            return unexpected("LF after CR", byte, err);
        in->at++;
        return request->stage == STAGE_HEADER_LF ? end_header(request) : next_word(request);
    }
}

enum parse_status request_parse(struct request *request, const char *data, size_t size,
                                size_t *used, struct error *err)
{
    enum parse_status status = PARSE_MORE;

    *used = 0;
    if (request->stage == STAGE_START)
        reset(request);
    if (size == 0)
        return PARSE_MORE;

    struct request_input in = {data, data + size};
    while (status == PARSE_MORE && in.at < in.end)
        status = advance(request, &in, err);
    *used = (size_t)(in.at - data);
    return status;
}
