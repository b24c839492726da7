/* aecron-search, which `aectl logs` becomes with --grep, --since or --until: lines from the output
 * of many runs.
 *
 * The daemon only hands over the output, a page at a time, so no pattern can hold up its loop. It
 * reads the next page while this process matches the last. A page holds pieces of runs' output,
 * which end anywhere, so the start of a line is kept until the piece that ends it. */
#include "base/json.h"
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/common/selector.h"
#include "ctl/dispatch.h"
#include "ctl/search/regex.h"
#include "ctl/view/tojson.h"

struct output_search {
    struct ctl *ctl;
    struct regex *regex; /* NULL takes every line */
    size_t printed;
    int64_t cut_runs, last_cut_run; /* the runs that have lost some of their output */

    /* The run at hand: */
    int64_t run, offset;
    struct buf job, unfinished;
    bool has_warned; /* that the pattern failed on one of its lines */
};

static void print_line(struct output_search *search, const char *line, size_t size)
{
    struct console *console = &search->ctl->console;

    if (search->ctl->json) {
        tojson_item(&console->out, &search->printed);
        tojson_add(&console->out,
                   json_pack("{s:o, s:I, s:o}", "job", json_of_text(search->job.data), "run",
                             (json_int_t)search->run, "line", json_of_bytes(line, size)));
        return;
    }
    search->printed++;
    style_add(&console->out, &console->style, COLOUR_DIM, search->job.data);
    buf_add_char(&console->out, ' ');
    buf_add_int(&console->out, search->run);
    buf_add_str(&console->out, " | ");
    console_data(console, line, size);
    buf_add_char(&console->out, '\n');
}

static void take_line(struct output_search *search, const char *line, size_t size)
{
    struct ctl *ctl = search->ctl;

    size -= size > 0 && line[size - 1] == '\r';
    enum regex_result result =
        search->regex ? regex_match_line(search->regex, line, size, &ctl->err) : REGEX_MATCH;
    if (result == REGEX_MATCH) {
        print_line(search, line, size);
    } else if (result == REGEX_FAILED && !search->has_warned) {
        error_format(&ctl->err, 0, "a line of run %lld was not searched: %s; simplify the pattern",
                     (long long)search->run, ctl->err.text);
        ctl_carry_on(ctl);
        search->has_warned = true;
    }
}

/* Each of the lines ends with a newline. */
static void take_lines(struct output_search *search, struct regex_block block)
{
    while (block.line < block.end) {
        if (search->regex)
            regex_skip_lines(search->regex, &block);
        const char *newline = memchr(block.line, '\n', (size_t)(block.end - block.line));
        if (!newline)
            return;
        take_line(search, block.line, (size_t)(newline - block.line));
        block.line = newline + 1;
    }
}

static void finish_line(struct output_search *search)
{
    if (search->unfinished.len > 0)
        take_line(search, search->unfinished.data, search->unfinished.len);
    buf_clear(&search->unfinished);
}

static void take_piece(struct output_search *search, const struct reply *piece)
{
    const struct reply *data = reply_member(piece, "data");
    int64_t run = reply_member(piece, "run")->number;
    int64_t offset = reply_member(piece, "offset")->number;
    const char *line = data->text, *end = line + data->size;

    /* A line also ends where bytes were dropped. */
    if (run != search->run || offset != search->offset)
        finish_line(search);
    if (offset > (run == search->run ? search->offset : 0) && run != search->last_cut_run) {
        search->cut_runs++;
        search->last_cut_run = run;
    }
    search->has_warned &= run == search->run;
    search->run = run;
    search->offset = offset + (int64_t)data->size;
    buf_clear(&search->job);
    buf_add_str(&search->job, reply_member(piece, "job")->text);
    const char *first = memchr(line, '\n', data->size);
    if (first && search->unfinished.len > 0) {
        buf_add(&search->unfinished, line, (size_t)(first - line));
        finish_line(search);
        line = first + 1;
    }
    const char *last = memrchr(line, '\n', (size_t)(end - line)), *rest = last ? last + 1 : line;
    take_lines(search, (struct regex_block){.line = line, .end = rest});
    buf_add(&search->unfinished, rest, (size_t)(end - rest));
}

static void warn_of_dropped(const struct output_search *search)
{
    if (search->cut_runs > 0)
        console_note(&search->ctl->console,
                     "warning: could not search all the output of %lld run%s (%srun %lld): some "
                     "was dropped because of max_output, history.max_size or a full disk",
                     (long long)search->cut_runs, style_plural(search->cut_runs),
                     search->cut_runs > 1 ? "the oldest is " : "", (long long)search->last_cut_run);
}

static size_t count_patterns(const struct args *args)
{
    size_t count = 0;

    for (size_t i = 0; i < args->given_count; i++)
        count += strcmp(args->given[i].flag->name, "grep") == 0;
    return count;
}

static bool print_lines(struct output_search *search, struct pager *pager)
{
    struct ctl *ctl = search->ctl;

    for (const struct reply *piece; console_spill(&ctl->console) && (piece = pager_next(pager));)
        take_piece(search, piece);
    if (!pager_finish(pager))
        return false;
    finish_line(search);
    if (ctl->json)
        tojson_end(&ctl->console.out, search->printed);
    else if (search->printed == 0)
        console_aside(&ctl->console, "%s",
                      search->run ? "No lines match." : "No run with output was found to search.");
    warn_of_dropped(search);
    return true;
}

static bool run_search(struct ctl *ctl)
{
    const char *pattern = ctl_flag(ctl, "grep");
    struct output_search search = {.ctl = ctl};
    struct pager pager = {.client = &ctl->client};

    if (ctl_flag(ctl, "run") || ctl_flag(ctl, "follow"))
        return ctl_misuse(ctl, "--run and --follow do not go with a search; pipe them to grep");
    if (count_patterns(&ctl->args) > 1)
        return ctl_misuse(ctl,
                          "give --grep once; to find either of two patterns, join them with |");
    if (pattern && !(search.regex = regex_new(pattern, ctl_flag(ctl, "ignore-case"), &ctl->err)))
        return ctl_misuse(ctl, "--grep: %s", ctl->err.text);
    bool ok = selector_start_history(ctl, &pager.query);
    if (ok) {
        query_add(&pager.query, "OUTPUT");
        ok = print_lines(&search, &pager);
    }
    regex_free(search.regex);
    buf_destroy(&search.job);
    buf_destroy(&search.unfinished);
    return ok;
}

int main(int argc, char **argv)
{
    return dispatch_handed_over(&cmd_logs, run_search, argc, argv);
}
