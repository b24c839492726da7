/* process.h - reset the signals and descriptors that a process has inherited. */
#pragma once

#include <stdbool.h>

/* Give every signal its default action, and block none. */
void process_reset_signals(void);
void process_unblock_signals(void);

/* Drop the blocked signals that are pending, except for `kept` if that is not 0. */
void process_discard_signals(int kept);

/* Close every descriptor from `first` up, which is above 0: now, or at the next exec. */
void process_close_from(int first);
bool process_close_on_exec_from(int first);

/* Close `fd`, and put /dev/null in its place. Every lower descriptor must be open. */
void process_silence(int fd);
