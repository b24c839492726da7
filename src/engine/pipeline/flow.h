/* flow.h - a slot's way through a pipeline.
 *
 * When a job's slot has its final result, that end is queued (ends.h). Each child then hears of it.
 * If the job is the child's leading parent, the child gets a run for the same slot. A job with a
 * schedule of its own gets its runs from its timer instead. Either way the run is an ordinary
 * stored run, which begins in STAGE_PARENTS.
 *
 * To judge that run, the engine asks which slot of each parent belongs to it (pairing.h), and what
 * became of that slot (lookup.h). The first follows from the definitions and the second from the
 * history. Neither depends on the order of events, so a run may be judged again at any time, and a
 * restart needs nothing but the run's entry. Once all parents have ended, `run_if` decides
 * (verdict.h): the run goes on to the overlap rule, or is closed as blocked or skipped. That too is
 * an end, and so a failure reaches every later step.
 *
 * A run by hand stands in for its job's latest slot. Its end starts a child with one parent, and
 * has a join try its blocked slot again. A catch-up takes one slot at a time through all the steps
 * (waits.h).
 *
 * One timer does all of this in slices, a link at a time: first the queued ends, then the runs to
 * judge, and last the parked runs. Each stage relies on the earlier ones having nothing left. */
#pragma once

#include "engine/engine.h"

/* The timer's handler; `data` is the engine. */
int64_t flow_work(aeEventLoop *loop, aeTimeEventId id, void *data);
