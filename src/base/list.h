/* list.h - a doubly linked list whose links live inside its items. A zeroed list is empty. */
#pragma once

#include "base/mem.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
    size_t count;
};

void list_append(struct list *list, struct link *link);

/* `previous` is NULL for the front. */
void list_insert_after(struct list *list, struct link *previous, struct link *link);
void list_remove(struct list *list, struct link *link);

/* A link that also records its list, for an item that moves between lists. */
struct list_node {
    struct link link;
    struct list *list; /* or NULL */
};

/* Move a node to the end of `list`, or with NULL just remove it from its list. */
void list_node_move(struct list_node *node, struct list *list);

static inline void *list_item(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The first item, or NULL. */
#define LIST_FIRST_ITEM(list, type, member)                                                        \
    ((type *)list_item((list)->first, offsetof(type, member)))

/* Visit each item in order. The body may remove the current item, and no other. */
#define LIST_EACH(item, list, type, member)                                                        \
    for (type *item = LIST_FIRST_ITEM(list, type, member), *item##_next = NULL;                    \
         item && (item##_next = list_item(item->member.next, offsetof(type, member)), true);       \
         item = item##_next)
