/* One call of PCRE2 for each line costs more than the matching itself. So a pattern is first run
 * over a whole block of lines, if it behaves there as it does on one line. */
#include "ctl/search/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define HEAP_LIMIT_KIB (256 * 1024)

struct regex {
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *limits;
    bool suits_blocks;
};

/* True only if the pattern can neither match a newline nor tell where a line ends, which would go
 * wrong before a CR. Any construct that might do either is ruled out. */
static bool suits_blocks(const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == '$' || iscntrl((unsigned char)*at) ||
            (*at == '[' && (at[1] == '^' || at[1] == ':')) ||
            (*at == '(' && (at[1] == '*' || (at[1] == '?' && at[2] != ':'))) ||
            (strchr("*+?}", *at) && at[1] == '+'))
            return false;
        if (*at == '\\' && (!*++at || !(ispunct((unsigned char)*at) || strchr("dwSb", *at))))
            return false;
    }
    return true;
}

static void explain(int code, struct error *err)
{
    pcre2_get_error_message(code, (PCRE2_UCHAR *)err->text, sizeof(err->text));
}

struct regex *regex_new(const char *pattern, bool ignore_case, struct error *err)
{
    uint32_t options = PCRE2_MULTILINE | PCRE2_UTF | PCRE2_UCP | (ignore_case ? PCRE2_CASELESS : 0);
    struct regex regex = {.suits_blocks = suits_blocks(pattern)};
    PCRE2_SIZE offset;
    int code;

    regex.code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    if (!regex.code) {
        explain(code, err);
        error_format(err, 0, "%s, at byte %zu of the pattern", err->text, (size_t)offset);
        return NULL;
    }
    /* Where machine code cannot be made, PCRE2 interprets the pattern. */
    pcre2_jit_compile(regex.code, PCRE2_JIT_COMPLETE);
    regex.data = pcre2_match_data_create(1, NULL);
    regex.limits = pcre2_match_context_create(NULL);
    if (!regex.data || !regex.limits)
        abort();
    pcre2_set_heap_limit(regex.limits, HEAP_LIMIT_KIB);
    return mem_copy(&regex, sizeof(regex));
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->data);
    pcre2_code_free(regex->code);
    free(regex);
}

static int match(const struct regex *regex, const char *text, size_t size, uint32_t options)
{
    return pcre2_match(regex->code, (PCRE2_SPTR)text, size, 0, options, regex->data, regex->limits);
}

static int match_line(const struct regex *regex, const char *line, size_t size)
{
    int code = match(regex, line, size, 0);

    /* The machine code has a small stack. The interpreter uses the heap. */
    return code == PCRE2_ERROR_JIT_STACKLIMIT ? match(regex, line, size, PCRE2_NO_JIT) : code;
}

enum regex_result regex_match_line(const struct regex *regex, const char *line, size_t size,
                                   struct error *err)
{
    int code = match_line(regex, line, size);

    /* PCRE2_MATCH_INVALID_UTF would spare this, but before 10.43 it keeps \S, \D and \W from
     * matching anything beyond ASCII. */
    if (code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21) {
        struct buf repaired = {0};
        text_repair(&repaired, line, size);
        code = match_line(regex, repaired.data, repaired.len);
        buf_destroy(&repaired);
    }
    if (code >= PCRE2_ERROR_NOMATCH)
        return code >= 0 ? REGEX_MATCH : REGEX_NO_MATCH;
    explain(code, err);
    return REGEX_FAILED;
}

void regex_skip_lines(const struct regex *regex, struct regex_block *block)
{
    if (!regex->suits_blocks || block->has_failed)
        return;
    int code = match(regex, block->line, (size_t)(block->end - block->line),
                     block->is_utf8 ? PCRE2_NO_UTF_CHECK : 0);
    block->is_utf8 = code >= PCRE2_ERROR_NOMATCH;
    block->has_failed = code < PCRE2_ERROR_NOMATCH;
    if (code == PCRE2_ERROR_NOMATCH)
        block->line = block->end;
    const char *newline =
        code < 0 ? NULL : memrchr(block->line, '\n', pcre2_get_ovector_pointer(regex->data)[0]);
    if (newline)
        block->line = newline + 1;
}
