#include "engine/queue/ranks.h"

#include <string.h>

/* The index of the rank's stretch, or where that belongs. */
static size_t find_stretch(const struct ranks *ranks, int rank)
{
    size_t index = 0;

    while (index < ranks->count && ranks->stretches[index].rank > rank)
        index++;
    return index;
}

void ranks_insert(struct ranks *ranks, struct list *list, struct list_node *node, int rank)
{
    size_t index = find_stretch(ranks, rank);

    if (index == ranks->count || ranks->stretches[index].rank != rank) {
        ranks->stretches = mem_resize(ranks->stretches, ranks->count + 1, sizeof(struct rank));
        struct rank *fresh = &ranks->stretches[index];
        memmove(fresh + 1, fresh, (ranks->count++ - index) * sizeof(*fresh));
        *fresh = (struct rank){.rank = rank, .last = index > 0 ? fresh[-1].last : NULL};
    }
    struct rank *stretch = &ranks->stretches[index];
    list_insert_after(list, stretch->last, &node->link);
    node->list = list;
    stretch->last = &node->link;
    stretch->count++;
}

void ranks_remove(struct ranks *ranks, struct list_node *node, int rank)
{
    size_t index = find_stretch(ranks, rank);
    struct rank *stretch = &ranks->stretches[index];

    if (stretch->last == &node->link)
        stretch->last = node->link.previous;
    list_node_move(node, NULL);
    if (--stretch->count == 0)
        memmove(stretch, stretch + 1, (--ranks->count - index) * sizeof(*stretch));
    if (ranks->count == 0) {
        free(ranks->stretches);
        ranks->stretches = NULL;
    }
}
