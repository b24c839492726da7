/* supervisor.h - one run, from its request to its result. */
#pragma once

#include "sys/title.h"

/* Call this in a fresh fork of the template, and exit when it returns. */
void supervisor_main(int request_fd, int control_fd, bool container, struct title title);
