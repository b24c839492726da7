#include "daemon/notify/notification.h"

#include "base/mem.h"
#include "job/job.h"

size_t notification_size(const struct notification *notification)
{
    return sizeof(*notification) + strlen(notification->job) + 1 + strlen(notification->label) + 1 +
           def_size(notification->def) + notification->input_size;
}

static const char *append(char **end, const void *data, size_t size)
{
    char *start = *end;

    *end = mempcpy(start, data, size);
    return start;
}

struct notification *notification_copy(const struct notification *notification)
{
    struct notification *copy = mem_resize(NULL, notification_size(notification), 1);
    char *end = (char *)(copy + 1);

    *copy = *notification;
    copy->job = append(&end, notification->job, strlen(notification->job) + 1);
    copy->label = append(&end, notification->label, strlen(notification->label) + 1);
    copy->def = append(&end, notification->def, def_size(notification->def));
    copy->input = append(&end, notification->input, notification->input_size);
    return copy;
}
