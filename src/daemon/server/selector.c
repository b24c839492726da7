#include "daemon/server/selector.h"

#include <fnmatch.h>

#include "store/state.h"

struct selector *selector_copy(const struct selector *selector)
{
    struct selector *copy = mem_copy(selector, sizeof(*selector));

    for (size_t i = 0; i < copy->count; i++)
        copy->terms[i].text = mem_strdup(copy->terms[i].text);
    return copy;
}

void selector_free(struct selector *selector)
{
    for (size_t i = 0; selector && i < selector->count; i++)
        free((char *)selector->terms[i].text);
    free(selector);
}

static bool has_terms(const struct selector *selector, enum field_id field)
{
    for (size_t i = 0; i < selector->count; i++) {
        if (selector->terms[i].field == field)
            return true;
    }
    return false;
}

static bool fits_name(const struct selector *selector, uint32_t owner, const char *name)
{
    bool is_own_only = selector->own && (selector->caller == OWNER_ADMIN || selector->count == 0);
    bool needs_slash =
        owner != selector->caller && (is_own_only || has_terms(selector, FIELD_LOCK));
    struct reference reference;

    if (!has_terms(selector, FIELD_NONE))
        return !needs_slash;
    owners_reference(selector->owners, selector->caller, owner, name, &reference);
    for (size_t i = 0; i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        if (term->field != FIELD_NONE)
            continue;
        if (strchr(term->text, '/') ? fnmatch(term->text, reference.text, 0) == 0
                                    : !needs_slash && fnmatch(term->text, name, 0) == 0)
            return true;
    }
    return false;
}

static bool fits_key(const struct selector *selector, enum field_id field, const char *def,
                     const char *defaults)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        if (term->field == field && def_has_value(def, defaults, field, term->text))
            return true;
    }
    return !has_terms(selector, field);
}

static bool needs_definition(const struct selector *selector)
{
    return has_terms(selector, FIELD_TAGS) || has_terms(selector, FIELD_LOCK);
}

static bool fits_definition(const void *selector, const char *def, const char *defaults)
{
    return fits_key(selector, FIELD_TAGS, def, defaults) &&
           fits_key(selector, FIELD_LOCK, def, defaults);
}

bool selector_has_job(const struct selector *selector, const struct entry *entry)
{
    return fits_name(selector, entry->owner, entry_name(entry)) &&
           (!needs_definition(selector) ||
            fits_definition(selector, entry_def(entry), entry_defaults(entry)));
}

bool selector_has_saved_job(const struct selector *selector, const struct saved_job *job,
                            const char *defaults)
{
    return fits_name(selector, job->owner, job->name) &&
           fits_definition(selector, job->def, job->origin.inherits ? defaults : "");
}

struct stored_match {
    definition_test *test;
    const void *context;
    const char *defaults;
    bool fits;
};

static void match_stored(void *context, const struct saved_job *job)
{
    struct stored_match *match = context;

    match->fits =
        match->test(match->context, job->def, job->origin.inherits ? match->defaults : "");
}

bool selector_test_last_definition(struct database *database, uint32_t owner, const char *name,
                                   definition_test *test, const void *context)
{
    struct stored_match match = {test, context, database->engine->defaults, false};
    const struct entry *entry = registry_find(&database->engine->jobs, owner, name);

    if (entry)
        return test(context, entry_def(entry), entry_defaults(entry));
    state_find_job(database->store, owner, name, match_stored, &match);
    return match.fits;
}

bool selector_has_past_job(const struct selector *selector, struct database *database,
                           uint32_t owner, const char *name)
{
    return fits_name(selector, owner, name) &&
           (!needs_definition(selector) ||
            selector_test_last_definition(database, owner, name, fits_definition, selector));
}
