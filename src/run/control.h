/* control.h - the daemon's word on whether a run starts. */
#pragma once

enum verdict {
    VERDICT_GO,
    VERDICT_CALLED_OFF,
    VERDICT_INTERRUPTED,
};

/* Wait for it, or until `interrupt_fd` (which may be -1) is readable. The go byte stays in the
 * pipe, so the supervisor and its child can both ask, in any order. */
enum verdict control_wait(int interrupt_fd);
