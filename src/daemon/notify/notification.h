/* notification.h - keep a notification in memory. */
#pragma once

#include "store/outbox.h"

/* A copy in one block, which the caller frees. */
struct notification *notification_copy(const struct notification *notification);

/* The size of that block. */
size_t notification_size(const struct notification *notification);
