#include "run/confine/capabilities.h"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/library.h"

struct capabilities {
    LIBRARY_FUNCTION(cap_max_bits);
    LIBRARY_FUNCTION(cap_drop_bound);
    LIBRARY_FUNCTION(cap_get_proc);
    LIBRARY_FUNCTION(cap_set_flag);
    LIBRARY_FUNCTION(cap_clear_flag);
    LIBRARY_FUNCTION(cap_set_proc);
    LIBRARY_FUNCTION(cap_free);
};

/* CAP_DAC_READ_SEARCH is not among these, since open_by_handle_at() goes around mounts. */
static const cap_value_t kept_by_root[] = {
    CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_KILL, CAP_SETGID, CAP_SETUID, CAP_NET_BIND_SERVICE,
};

static bool is_kept_by_root(cap_value_t capability)
{
    for (size_t i = 0; i < ARRAY_SIZE(kept_by_root); i++) {
        if (kept_by_root[i] == capability)
            return true;
    }
    return false;
}

static bool load(struct capabilities *libcap, struct error *err)
{
    void *library = dlopen("libcap.so.2", RTLD_NOW);

    return (library && LIBRARY_LOAD(libcap, library, cap_max_bits) &&
            LIBRARY_LOAD(libcap, library, cap_drop_bound) &&
            LIBRARY_LOAD(libcap, library, cap_get_proc) &&
            LIBRARY_LOAD(libcap, library, cap_set_flag) &&
            LIBRARY_LOAD(libcap, library, cap_clear_flag) &&
            LIBRARY_LOAD(libcap, library, cap_set_proc) &&
            LIBRARY_LOAD(libcap, library, cap_free)) ||
           error_set(err, "cannot load libcap: %s", dlerror());
}

bool capabilities_prepare(struct capabilities **capabilities, struct error *err)
{
    struct capabilities *libcap = *capabilities = mem_zalloc(sizeof(*libcap));

    if (!load(libcap, err))
        return false;
    for (cap_value_t capability = 0; capability < libcap->cap_max_bits(); capability++) {
        if (!is_kept_by_root(capability) && libcap->cap_drop_bound(capability) < 0)
            return error_errno(err, "cannot give up capabilities");
    }
    return prctl(PR_SET_KEEPCAPS, 1L) == 0 || error_errno(err, "cannot keep capabilities");
}

static bool apply(const struct capabilities *libcap, cap_t state)
{
    bool ok = state && libcap->cap_set_proc(state) == 0;

    libcap->cap_free(state);
    return ok;
}

bool capabilities_allow_mounts(const struct capabilities *libcap, struct error *err)
{
    cap_t state = libcap->cap_get_proc();

    libcap->cap_set_flag(state, CAP_EFFECTIVE, 1, &(cap_value_t){CAP_SYS_ADMIN}, CAP_SET);
    return apply(libcap, state) || error_errno(err, "cannot take CAP_SYS_ADMIN");
}

bool capabilities_drop(const struct capabilities *libcap, struct error *err)
{
    cap_t state = libcap->cap_get_proc();
    bool is_root = geteuid() == 0;

    /* This empties the ambient set too. */
    libcap->cap_clear_flag(state, CAP_INHERITABLE);
    for (cap_value_t capability = 0; capability < libcap->cap_max_bits(); capability++) {
        if (is_root && is_kept_by_root(capability))
            continue;
        libcap->cap_set_flag(state, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
        libcap->cap_set_flag(state, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
    }
    return apply(libcap, state) || error_errno(err, "cannot give up capabilities");
}
