/* pager.h - the items of a paged command, one by one. */
#pragma once

#include "ctl/client/client.h"

/* Set `client`, `query` and perhaps `limit`, and zero the rest. */
struct pager {
    struct ctl_client *client;
    struct ctl_request query;
    int64_t limit; /* the maximum number of items; 0 for all */

    int64_t received;
    bool started, asked, failed;
    const struct reply *next, *end;
};

/* The next item, valid until the next call; NULL at the end or after a failure. A page that is not
 * an array is one item. The client is busy until the end. */
const struct reply *pager_next(struct pager *pager);

/* Release the pager; false if a request failed. */
bool pager_finish(struct pager *pager);
