/* The services' documented limits, and how each is kept from reading text as markup:
 *
 *     Slack     3,000 characters in a text      rich text, whose text elements are literal
 *     Discord   2,000 characters of content     a code block, and no allowed mentions
 *     Teams     28 KB in all                    TextRun, which has no Markdown, and no entities
 *     ntfy      4,096 bytes, or it is a file    plain text
 *
 * Sizes are counted here in bytes, which are never fewer than characters or UTF-16 units. */
#include "notify/chat.h"

#include "base/json.h"
#include "base/mem.h"
#include "base/text.h"

#define HEADLINE_MAX_BYTES 300
#define DETAILS_MAX_BYTES 300
#define OUTPUT_MAX_BYTES 3000
#define DISCORD_MAX_BYTES 2000
#define CUT_MARK_DOTS 3

/* Each line costs Teams a block of about 130 bytes, and its limit is in UTF-16. */
#define TEAMS_DETAILS_MAX_LINES 5
#define TEAMS_OUTPUT_MAX_LINES 22

#define DISCORD_SUPPRESS_EMBEDS 4
#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

struct mood {
    const char *const *events;
    const char *teams_colour, *ntfy_priority, *ntfy_tag;
};

static const struct mood moods[] = {
    {(const char *const[]){"recovery", "success", NULL}, "good", "default", "white_check_mark"},
    {(const char *const[]){"output", "test", NULL}, "default", "default", "information_source"},
    {NULL, "attention", "high", "warning"},
};

/* The texts are valid UTF-8, and have no control characters but LF and tab. */
struct chat_alert {
    const json_t *object;
    const struct mood *mood;
    struct buf headline, details, output;
};

/* Keep the last `size` bytes at most, and mark a cut. */
static void keep_end(struct buf *text, size_t size)
{
    if (text->len <= size)
        return;
    size_t start = text->len - size + CUT_MARK_DOTS;
    while (start < text->len && text_char_size(text->data + start, text->len - start) == 0)
        start++;
    buf_consume(text, start - CUT_MARK_DOTS);
    memset(text->data, '.', CUT_MARK_DOTS);
}

/* CRLF ends a line as LF does, and the line ends at the very end are left out. */
static void add_output(struct buf *out, const char *text, size_t size)
{
    while (size > 0 && (text[size - 1] == '\r' || text[size - 1] == '\n'))
        size--;
    for (const char *crlf; size > 0 && (crlf = memmem(text, size, "\r\n", 2)); text = crlf + 1) {
        text_escape(out, text, (size_t)(crlf - text));
        size -= (size_t)(crlf + 1 - text);
    }
    text_escape(out, text, size);
}

/* The text of an alert is a headline, some lines of details, a blank line and the output. */
static void read_alert(struct chat_alert *alert)
{
    const char *event = json_text_at(alert->object, "event");
    const char *text = json_text_at(alert->object, "text");
    const char *line_end = strchrnul(text, '\n'), *blank = strstr(line_end, "\n\n");
    const char *details_end = blank ? blank : line_end + strlen(line_end);
    const json_t *output = json_object_get(alert->object, "output");

    for (alert->mood = moods; alert->mood->events; alert->mood++) {
        if (text_is_among(alert->mood->events, event, strlen(event)))
            break;
    }
    text_escape(&alert->headline, text, (size_t)(line_end - text));
    text_cut(&alert->headline, HEADLINE_MAX_BYTES);
    details_end -= details_end > line_end && details_end[-1] == '\n';
    text_escape(&alert->details, line_end, (size_t)(details_end - line_end));
    text_cut(&alert->details, DETAILS_MAX_BYTES);
    add_output(&alert->output, json_string_value(output), json_string_length(output));
    keep_end(&alert->output, OUTPUT_MAX_BYTES);
}

/* Append `text`, with each of the bytes in `special` between `before` and `after`. */
static void add_guarded(struct buf *out, const char *text, const char *special, const char *before,
                        const char *after)
{
    for (size_t plain; plain = strcspn(text, special), text[plain]; text += plain + 1)
        buf_printf(out, "%.*s%s%c%s", (int)plain, text, before, text[plain], after);
    buf_add_str(out, text);
}

static void set_json(struct chat_message *message, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);

    buf_add_str(&message->body, text);
    buf_add_str(&message->headers, "Content-Type: application/json\n");
    free(text);
    json_decref(body);
}

/* For notifications, and for the servers that copy Slack's webhooks but show no blocks. Some of
 * those take a bare @channel for a mention. */
static json_t *slack_fallback(const char *headline)
{
    struct buf text = {0};

    for (; *headline; headline++) {
        if (strchr("&<>", *headline))
            buf_add_str(&text, *headline == '&' ? "&amp;" : *headline == '<' ? "&lt;" : "&gt;");
        else
            buf_printf(&text, "%c%s", *headline, *headline == '@' ? ZERO_WIDTH_SPACE : "");
    }
    json_t *fallback = json_string(buf_str(&text));
    buf_destroy(&text);
    return fallback;
}

static json_t *slack_text(const struct buf *text)
{
    return json_pack("{s:s, s:s}", "type", "text", "text", buf_str(text));
}

static void compose_slack(struct chat_message *message, struct chat_alert *alert)
{
    json_t *headline = slack_text(&alert->headline), *summary = json_pack("[o]", headline);
    json_t *parts = json_pack("[{s:s, s:o}]", "type", "rich_text_section", "elements", summary);

    json_object_set_new(headline, "style", json_pack("{s:b}", "bold", 1));
    /* Slack refuses an empty text. */
    if (alert->details.len > 0)
        json_array_append_new(summary, slack_text(&alert->details));
    if (alert->output.len > 0)
        json_array_append_new(parts, json_pack("{s:s, s:[o]}", "type", "rich_text_preformatted",
                                               "elements", slack_text(&alert->output)));
    set_json(message,
             json_pack("{s:o, s:b, s:b, s:b, s:[{s:s, s:o}]}", "text",
                       slack_fallback(buf_str(&alert->headline)), "mrkdwn", 0, "unfurl_links", 0,
                       "unfurl_media", 0, "blocks", "type", "rich_text", "elements", parts));
}

static void compose_discord(struct chat_message *message, struct chat_alert *alert)
{
    static const char markdown[] = "\\*_~|`<>[]#@", fences[] = "\n```\n\n```";
    struct buf content = {0}, code = {0};

    buf_add_str(&content, "**");
    add_guarded(&content, buf_str(&alert->headline), markdown, "\\", "");
    buf_add_str(&content, "**");
    add_guarded(&content, buf_str(&alert->details), markdown, "\\", "");
    /* A code block has no escapes, and three backticks in a row would end it. */
    add_guarded(&code, buf_str(&alert->output), "`", "", ZERO_WIDTH_SPACE);
    keep_end(&code, DISCORD_MAX_BYTES - content.len - strlen(fences));
    if (code.len > 0)
        buf_printf(&content, "\n```\n%s\n```", code.data);
    set_json(message, json_pack("{s:s, s:{s:[]}, s:i}", "content", content.data, "allowed_mentions",
                                "parse", "flags", DISCORD_SUPPRESS_EMBEDS));
    /* Without it, Discord answers before it has saved the message, and reports no failure. */
    message->parameter = "wait=true";
    buf_destroy(&content);
    buf_destroy(&code);
}

/* Add the last `most` lines as a block each, since not every client of Teams breaks a TextRun at an
 * LF. Each run gets the members of `style`, which is freed. */
static void add_teams_lines(json_t *blocks, const char *text, size_t most, json_t *style)
{
    size_t first = json_array_size(blocks);
    struct buf guarded = {0};

    /* Teams expands {{DATE(...)}} and {{TIME(...)}} in any text. */
    add_guarded(&guarded, text, "{", "", ZERO_WIDTH_SPACE);
    keep_end(&guarded, OUTPUT_MAX_BYTES);
    for (char *rest = guarded.len ? guarded.data : NULL, *line; (line = strsep(&rest, "\n"));) {
        json_t *run = json_pack("{s:s, s:s}", "type", "TextRun", "text", *line ? line : " ");
        json_object_update(run, style);
        json_array_append_new(blocks, json_pack("{s:s, s:s, s:[o]}", "type", "RichTextBlock",
                                                "spacing", "none", "inlines", run));
        if (json_array_size(blocks) - first > most)
            json_array_remove(blocks, first);
    }
    json_object_del(json_array_get(blocks, first), "spacing");
    json_decref(style);
    buf_destroy(&guarded);
}

static void compose_teams(struct chat_message *message, struct chat_alert *alert)
{
    json_t *blocks = json_array();

    add_teams_lines(
        blocks, buf_str(&alert->headline), 1,
        json_pack("{s:s, s:s}", "weight", "bolder", "color", alert->mood->teams_colour));
    add_teams_lines(blocks, buf_str(&alert->details) + (alert->details.len > 0),
                    TEAMS_DETAILS_MAX_LINES, json_object());
    add_teams_lines(blocks, buf_str(&alert->output), TEAMS_OUTPUT_MAX_LINES,
                    json_pack("{s:s}", "fontType", "monospace"));
    json_t *card =
        json_pack("{s:s, s:s, s:s, s:{s:s}, s:o}", "$schema",
                  "http://adaptivecards.io/schemas/adaptive-card.json", "type", "AdaptiveCard",
                  "version", "1.2", "msteams", "width", "Full", "body", blocks);
    set_json(message, json_pack("{s:s, s:[{s:s, s:n, s:o}]}", "type", "message", "attachments",
                                "contentType", "application/vnd.microsoft.card.adaptive",
                                "contentUrl", "content", card));
}

static void compose_ntfy(struct chat_message *message, struct chat_alert *alert)
{
    char *title =
        mem_printf("%.20s: %.200s on %.64s", json_text_at(alert->object, "event"),
                   json_text_at(alert->object, "job"), json_text_at(alert->object, "host"));

    for (unsigned char *at = (unsigned char *)title; *at; at++)
        *at = *at < ' ' || *at > '~' ? '?' : *at;
    buf_printf(&message->headers,
               "Content-Type: text/plain; charset=utf-8\nTitle: %s\nPriority: %s\nTags: %s\n",
               title, alert->mood->ntfy_priority, alert->mood->ntfy_tag);
    buf_printf(&message->body, "%s%s%s%s", buf_str(&alert->headline), buf_str(&alert->details),
               alert->output.len ? "\n\n" : "", buf_str(&alert->output));
    free(title);
}

bool chat_compose(struct chat_message *message, enum post_format format, const char *alert,
                  size_t size, struct error *err)
{
    static void (*const composers[POST_FORMATS])(struct chat_message *, struct chat_alert *) = {
        [POST_SLACK] = compose_slack,
        [POST_DISCORD] = compose_discord,
        [POST_TEAMS] = compose_teams,
        [POST_NTFY] = compose_ntfy,
    };
    json_t *object = json_loadb(alert, size, JSON_ALLOW_NUL, NULL);
    struct chat_alert parts = {.object = object};

    if (!object)
        return error_set(err, "the alert is not JSON");
    read_alert(&parts);
    composers[format](message, &parts);
    buf_destroy(&parts.headline);
    buf_destroy(&parts.details);
    buf_destroy(&parts.output);
    json_decref(object);
    return true;
}

void chat_message_destroy(struct chat_message *message)
{
    buf_destroy(&message->body);
    buf_destroy(&message->headers);
}
