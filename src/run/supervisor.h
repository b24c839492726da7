/* supervisor.h - one run, from its request to its result. */
#pragma once

#include <stdbool.h>

/* For a fresh fork of the template, which exits when this returns. */
void supervisor_main(int request_fd, int control_fd, bool container);
