/* list.h - a job as the commands that list jobs describe it. */
#pragma once

#include "daemon/server/call.h"

void list_write_job(struct call *call, const struct entry *entry);
