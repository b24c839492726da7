#include "base/index.h"

#include "base/mem.h"

/* Open addressing with linear probing. A large table grows by only a quarter, which keeps it over
 * two thirds full. Cells lie in the order of their hashes, so growing is one sequential pass. */
#define DOUBLES_BELOW 1024

struct index_cell {
    uint32_t hash;
    uint32_t position_plus_one; /* 0 in an empty cell */
};

void index_destroy(struct index *index)
{
    free(index->cells);
    *index = (struct index){0};
}

/* The multiplication spreads hashes that differ only in their low bits, such as small numbers. */
static uint32_t home(const struct index *index, uint32_t hash)
{
    uint32_t spread = hash * UINT32_C(0x9e3779b1);

    return (uint32_t)((uint64_t)spread * index->capacity >> 32);
}

static uint32_t ahead(const struct index *index, uint32_t at, uint32_t steps)
{
    return at + steps < index->capacity ? at + steps : at + steps - index->capacity;
}

static uint32_t distance(const struct index *index, uint32_t from, uint32_t to)
{
    return to >= from ? to - from : to + index->capacity - from;
}

static void place(struct index *index, struct index_cell cell)
{
    uint32_t at = home(index, cell.hash);

    while (index->cells[at].position_plus_one)
        at = ahead(index, at, 1);
    index->cells[at] = cell;
}

static void grow(struct index *index)
{
    struct index old = *index;

    index->capacity += old.capacity < DOUBLES_BELOW ? MAX(old.capacity, 16) : old.capacity / 4;
    index->cells = mem_zalloc(index->capacity * sizeof(*index->cells));
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.cells[i].position_plus_one)
            place(index, old.cells[i]);
    }
    free(old.cells);
}

void index_add(struct index *index, uint64_t hash, uint32_t position)
{
    if (index->count >= index->capacity / 8 * 7)
        grow(index);
    place(index, (struct index_cell){(uint32_t)hash, position + 1});
    index->count++;
}

void index_remove(struct index *index, uint64_t hash, uint32_t position)
{
    uint32_t hole = home(index, (uint32_t)hash);

    while (index->cells[hole].position_plus_one != position + 1)
        hole = ahead(index, hole, 1);
    /* Pull back each later cell whose probe would otherwise stop at the hole. */
    for (uint32_t at = ahead(index, hole, 1); index->cells[at].position_plus_one;
         at = ahead(index, at, 1)) {
        if (distance(index, home(index, index->cells[at].hash), at) >= distance(index, hole, at)) {
            index->cells[hole] = index->cells[at];
            hole = at;
        }
    }
    index->cells[hole] = (struct index_cell){0};
    index->count--;
}

bool index_next(const struct index *index, uint64_t hash, uint32_t *probe, uint32_t *position)
{
    uint32_t first = home(index, (uint32_t)hash);

    while (index->count > 0) {
        struct index_cell cell = index->cells[ahead(index, first, (*probe)++)];
        if (!cell.position_plus_one)
            break;
        if (cell.hash == (uint32_t)hash) {
            *position = cell.position_plus_one - 1;
            return true;
        }
    }
    return false;
}
