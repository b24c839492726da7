#include "job/unit.h"

#include "base/mem.h"
#include "base/text.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.-\\@"

static bool check_name(const char *value, const char *const *suffixes, struct error *err)
{
    const char *dot = strrchr(value, '.');

    if (value[strspn(value, NAME_BYTES)] || value[0] == '@' || dot == value)
        return error_set(err, "\"%.60s\" is not the name of a systemd unit", value);
    if (!dot || !text_is_among(suffixes, dot, strlen(dot)))
        return error_set(err, "\"%.60s\" does not end in %s", value, suffixes[0]);
    if (strchr(value, '@') == dot - 1)
        return error_set(err, "\"%.60s\" is a template; name an instance after the @", value);
    return true;
}

bool unit_check_name(const char *value, struct error *err)
{
    static const char *const suffixes[] = {".service", ".target", ".socket",    ".path",
                                           ".mount",   ".swap",   ".automount", NULL};

    return check_name(value, suffixes, err);
}

bool unit_check_timer_name(const char *value, struct error *err)
{
    return check_name(value, (const char *const[]){".timer", NULL}, err);
}

char *unit_sibling(const char *unit, const char *suffix)
{
    const char *dot = strrchr(unit, '.');

    return mem_printf("%.*s%s", (int)(dot ? (size_t)(dot - unit) : strlen(unit)), unit, suffix);
}

bool unit_yields_to_timer(const struct job *job, enum trigger trigger, int attempt)
{
    return job->unit && !trigger_traits[trigger].by_hand && attempt == 1;
}

enum unit_key_effect unit_key_effect(const struct job *job, enum field_id id)
{
    static const char *const never[] = {"stdin", "success_codes", NULL};
    static const char *const for_require[] = {
        "shell", "workdir", "umask", "env", "env_file", "default_path", "nice", "ionice", NULL};
    const char *key = fields[id].key;

    if (text_starts_with(key, "limits.") ||
        (text_starts_with(key, "sandbox.") && job->sandbox.enabled))
        return UNIT_KEY_REFUSED;
    if (text_is_among(never, key, strlen(key)) ||
        (!job->require.command && text_is_among(for_require, key, strlen(key))))
        return UNIT_KEY_IDLE;
    return UNIT_KEY_APPLIES;
}
