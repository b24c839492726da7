#include "base/list.h"

void list_append(struct list *list, struct link *link)
{
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

void list_insert_after(struct list *list, struct link *previous, struct link *link)
{
    *link = (struct link){.previous = previous, .next = previous ? previous->next : list->first};
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(link->next ? &link->next->previous : &list->last) = link;
    list->count++;
}

void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}

void list_node_move(struct list_node *node, struct list *list)
{
    if (node->list)
        list_remove(node->list, &node->link);
    node->list = list;
    if (list)
        list_append(list, &node->link);
}
