#include "ctl/client/pager.h"

#include "base/mem.h"

#define PAGE_MAX_ITEMS 1000

static void ask(struct pager *pager, const char *cursor)
{
    struct ctl_request query = {.count = pager->query.count};

    buf_add(&query.words.buf, pager->query.words.buf.data, pager->query.words.buf.len);
    query_add_option(&query, "CURSOR", cursor);
    if (pager->limit) {
        query_add(&query, "COUNT");
        query_add_number(&query, MIN(pager->limit - pager->received, PAGE_MAX_ITEMS));
    }
    client_send(pager->client, &query);
    pager->started = pager->asked = true;
}

static void turn_page(struct pager *pager)
{
    const struct reply *reply = client_receive(pager->client);

    pager->asked = false;
    pager->failed = !reply;
    if (!reply)
        return;
    const struct reply *cursor = reply_item(reply, 0), *page = reply_item(reply, 1);
    pager->next = page->type == REPLY_ARRAY ? page + 1 : page;
    pager->end = page + page->span;
    pager->received += (int64_t)page->count;
    if (cursor->size == 0 || strcmp(cursor->text, "0") == 0 ||
        (pager->limit && pager->received >= pager->limit))
        return;
    /* The daemon makes the next page while the caller works on this one. */
    ask(pager, cursor->text);
    client_push(pager->client);
}

const struct reply *pager_next(struct pager *pager)
{
    if (!pager->started)
        ask(pager, NULL);
    while (pager->next == pager->end && pager->asked)
        turn_page(pager);
    if (pager->next == pager->end)
        return NULL;
    const struct reply *item = pager->next;
    pager->next += item->span;
    return item;
}

bool pager_finish(struct pager *pager)
{
    buf_destroy(&pager->query.words.buf);
    if (pager->asked)
        client_close(pager->client);
    return !pager->failed;
}
