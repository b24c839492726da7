#include "ae/clocks.h"

#include "ae/loop.h"

/* Short enough that a slice stays under 2 ms even with the step that overshoots it. */
#define SLICE_US 1500

struct wall aeWallNow(aeEventLoop *loop)
{
    return (struct wall){loop->backend->now(loop->state, AE_WALL, false)};
}

struct mono aeMonoNow(aeEventLoop *loop)
{
    return (struct mono){loop->backend->now(loop->state, AE_MONO, false)};
}

void clocks_begin_slice(aeEventLoop *loop)
{
    loop->slice_end_us = loop->backend->work_us() + SLICE_US;
    loop->slice_over = false;
}

bool aeSliceIsOver(aeEventLoop *loop)
{
    loop->slice_over = loop->backend->work_us() >= loop->slice_end_us;
    return loop->slice_over;
}
