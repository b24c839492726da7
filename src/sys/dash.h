/* dash.h - is a shell dash? */
#pragma once

#include <stdbool.h>

/* Only the system's `sh` is looked up on disk, so a path that a user chose is never touched. */
bool shell_is_dash(const char *shell);
