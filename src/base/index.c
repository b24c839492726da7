#include "base/index.h"

#include "base/mem.h"

/* Open addressing with linear probing. */
struct index_cell {
    uint32_t hash;
    uint32_t position_plus_one; /* 0 in an empty cell */
};

void index_destroy(struct index *index)
{
    free(index->cells);
    *index = (struct index){0};
}

static void place(struct index *index, struct index_cell cell)
{
    uint32_t mask = index->capacity - 1;
    uint32_t at = cell.hash & mask;

    while (index->cells[at].position_plus_one)
        at = (at + 1) & mask;
    index->cells[at] = cell;
}

static void grow(struct index *index)
{
    struct index old = *index;

    index->capacity = MAX(old.capacity * 2, 16);
    index->cells = mem_zalloc(index->capacity * sizeof(*index->cells));
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.cells[i].position_plus_one)
            place(index, old.cells[i]);
    }
    free(old.cells);
}

void index_add(struct index *index, uint64_t hash, uint32_t position)
{
    if (index->count >= index->capacity / 16 * 13)
        grow(index);
    place(index, (struct index_cell){(uint32_t)hash, position + 1});
    index->count++;
}

void index_remove(struct index *index, uint64_t hash, uint32_t position)
{
    uint32_t mask = index->capacity - 1;
    uint32_t hole = (uint32_t)hash & mask;

    while (index->cells[hole].position_plus_one != position + 1)
        hole = (hole + 1) & mask;
    /* Pull back each later cell whose probe would otherwise stop at the hole. */
    for (uint32_t at = (hole + 1) & mask; index->cells[at].position_plus_one;
         at = (at + 1) & mask) {
        if (((at - index->cells[at].hash) & mask) >= ((at - hole) & mask)) {
            index->cells[hole] = index->cells[at];
            hole = at;
        }
    }
    index->cells[hole] = (struct index_cell){0};
    index->count--;
}

bool index_next(const struct index *index, uint64_t hash, uint32_t *probe, uint32_t *position)
{
    while (index->count > 0) {
        struct index_cell cell = index->cells[(hash + (*probe)++) & (index->capacity - 1)];
        if (!cell.position_plus_one)
            break;
        if (cell.hash == (uint32_t)hash) {
            *position = cell.position_plus_one - 1;
            return true;
        }
    }
    return false;
}
