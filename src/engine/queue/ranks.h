/* ranks.h - keep a list in order of rank: highest first, and by arrival within a rank.
 *
 * The items of one rank lie together, and `struct ranks` knows the last of each such stretch. The
 * cost of an insertion therefore depends on the number of ranks in use, not on that of the items.
 * Every item must enter and leave the list through these functions. */
#pragma once

#include "base/list.h"

/* Zeroed, it suits an empty list. It holds no memory while its list is empty. */
struct ranks {
    struct rank {
        int rank;
        size_t count;
        struct link *last;
    } * stretches; /* highest first */
    size_t count;
};

/* The node is on no list. */
void ranks_insert(struct ranks *ranks, struct list *list, struct list_node *node, int rank);

/* `rank` is the one that the node was inserted with. */
void ranks_remove(struct ranks *ranks, struct list_node *node, int rank);
