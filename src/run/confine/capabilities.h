/* capabilities.h - what a sandboxed run keeps of root's powers. */
#pragma once

#include "base/error.h"

struct capabilities;

/* Put all that a run must not have beyond the reach of any exec, and have this process's own
 * capabilities survive a change of user, though out of effect. */
bool capabilities_prepare(struct capabilities **capabilities, struct error *err);

/* Put CAP_SYS_ADMIN into effect. It gives a user no access to files. */
bool capabilities_allow_mounts(const struct capabilities *libcap, struct error *err);

/* Root keeps its power over the files, users and processes in the sandbox; others keep nothing. */
bool capabilities_drop(const struct capabilities *libcap, struct error *err);
