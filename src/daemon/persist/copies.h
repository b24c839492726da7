/* copies.h - tell whether the state directory has been restored from a copy.
 *
 * Such a state agrees with its own commit stamp, yet the original may have run slots since the copy
 * was made. Two signs give it away. A stamp that was made anew, as by tar(1) or rsync(1), was born
 * after the last commit. A copy that was written over the old files leaves other names alone, so a
 * daemon that stops makes an empty file with its count of commits in the name.
 *
 * A copy that only moves the state looks the same, so the operator can vouch for it with a file. A
 * snapshot of the file system shows neither sign. */
#pragma once

#include "store/state.h"

#define COPIES_VOUCHER "latest"

/* May runs have started that `state`, as loaded from the directory, does not know of? */
bool copies_suspect(const char *state_dir, const struct daemon_state *state, struct wall now);

/* After a daemon's last commit. */
void copies_note_stop(const char *state_dir, int64_t commits);

/* After a daemon's first commit: remove the voucher, and what earlier daemons have noted. */
void copies_clear(const char *state_dir);
