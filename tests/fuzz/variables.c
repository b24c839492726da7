/* The file AECRON_OUTPUT, and the stored form of its values. */
#include "job/variables.h"
#include "base/mem.h"
#include "base/text.h"
#include "fuzz/target.h"

static void require_own(void *sample, const char *pair, const char *job, int distance)
{
    REQUIRE_ABOUT(strstr(((const struct sample *)sample)->text, pair), pair);
    REQUIRE_ABOUT(pair[text_variable_size(pair)] == '=' && pair[0] != '=', pair);
    REQUIRE(strcmp(job, "job") == 0 && distance == 0);
}

/* No text can pose as another job's, and storing a set changes nothing. */
static void check_stored(const struct sample *sample, const char *text)
{
    struct variables set = {0};
    struct error err;

    variables_each(text, require_own, (void *)sample);
    variables_merge(&set, text, 2);
    variables_merge(&set, text, 0);
    variables_merge(&set, text, 0);
    REQUIRE_ABOUT(variables_agree(&set, &err), err.text);
    char *again = variables_take_text(&set);
    REQUIRE_ABOUT(again && strcmp(again, text) == 0, text);
    free(again);
}

void check_variables(const struct sample *sample)
{
    struct variables set = {0};
    struct error err;
    bool ok = variables_read_file(&set, "job", sample->data, sample->size, &err);
    char *text = variables_take_text(&set);

    if (ok && text)
        check_stored(sample, text);
    free(text);
    /* As if the database were damaged. */
    variables_merge(&set, sample->text, 1);
    variables_destroy(&set);
}
