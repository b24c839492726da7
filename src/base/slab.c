#include "base/slab.h"

#define PAGE_BLOCKS 64

struct slab_page {
    struct link link;
    uint64_t used; /* a bit for each block */
    uint32_t place, block_size;
    char bytes[];
};

void slab_destroy(struct slab *slab)
{
    for (size_t i = 0; i < slab->page_count; i++)
        free(slab->pages[i]);
    free(slab->pages);
    free(slab->vacant);
}

static bool is_shared(size_t size)
{
    return size <= SLAB_SHARED_MAX;
}

static bool has_room(const struct slab_page *page)
{
    return is_shared(page->block_size) && page->used != UINT64_MAX;
}

static struct slab_page *add_page(struct slab *slab, size_t size)
{
    struct slab_page *page =
        mem_resize(NULL, 1, sizeof(*page) + size * (is_shared(size) ? PAGE_BLOCKS : 1));

    *page = (struct slab_page){.place = (uint32_t)slab->page_count, .block_size = (uint32_t)size};
    if (slab->vacant_count > 0)
        page->place = slab->vacant[--slab->vacant_count];
    else
        *ARRAY_PUSH(slab->pages, slab->page_count) = NULL;
    slab->pages[page->place] = page;
    if (has_room(page))
        list_append(&slab->open[size], &page->link);
    return page;
}

uint32_t slab_take(struct slab *slab, size_t size)
{
    struct slab_page *page = is_shared(size) && slab->open[size].first
                                 ? CONTAINER_OF(slab->open[size].first, struct slab_page, link)
                                 : add_page(slab, size);
    uint32_t cell = (uint32_t)__builtin_ctzll(~page->used);

    page->used |= UINT64_C(1) << cell;
    if (page->used == UINT64_MAX)
        list_remove(&slab->open[size], &page->link);
    return page->place * PAGE_BLOCKS + cell + 1;
}

static struct slab_page *page_of(const struct slab *slab, uint32_t block)
{
    return slab->pages[(block - 1) / PAGE_BLOCKS];
}

void slab_give_back(struct slab *slab, uint32_t block)
{
    struct slab_page *page = page_of(slab, block);

    if (page->used == UINT64_MAX)
        list_append(&slab->open[page->block_size], &page->link);
    page->used &= ~(UINT64_C(1) << (block - 1) % PAGE_BLOCKS);
    if (page->used)
        return;
    if (has_room(page))
        list_remove(&slab->open[page->block_size], &page->link);
    slab->pages[page->place] = NULL;
    *ARRAY_PUSH(slab->vacant, slab->vacant_count) = page->place;
    free(page);
}

char *slab_at(const struct slab *slab, uint32_t block)
{
    struct slab_page *page = page_of(slab, block);

    return page->bytes + (size_t)((block - 1) % PAGE_BLOCKS) * page->block_size;
}

size_t slab_size(const struct slab *slab, uint32_t block)
{
    return page_of(slab, block)->block_size;
}
