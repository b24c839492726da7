#include "base/list.h"

void list_append(struct list *list, struct link *link)
{
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}

void seat_move(struct seat *seat, struct list *list)
{
    if (seat->list)
        list_remove(seat->list, &seat->link);
    seat->list = list;
    if (list)
        list_append(list, &seat->link);
}
