/* graph.h - which jobs wait for which through `after`, and the state that only those jobs have.
 * flow.h explains the whole mechanism. */
#pragma once

#include "base/table.h"
#include "engine/registry.h"

struct engine;

/* Steps that `after` has connected. An edit can join two pipelines but never splits one, which at
 * worst makes their catch-ups take turns. */
struct pipeline {
    struct list steps;
    struct list parked;    /* catch-up runs that wait for an earlier slot to get through */
    int64_t holders;       /* runs of that earlier slot */
    struct list_node node; /* on `pipelines.unheld` when the parked runs need looking at */
};

/* What pairing.h works out from the definitions. */
struct step_layout {
    uint64_t edition;   /* the rest is valid while this equals `pipelines.edition` */
    uint64_t entered;   /* the edition for which the search has reached this step */
    struct step *below; /* on the search's stack */
    size_t looked_at;   /* how many parents the search has dealt with */

    struct step *leader; /* the parent that gives the step its slots, or NULL */
    struct step *source; /* where the chain of leaders ends; the step itself if it has none */
    bool follows;        /* it has `after` and no trigger beside it */
    bool scheduled;      /* the source has a schedule */
    bool once;           /* it is a one-shot */
    bool idle;           /* a job in the chain of leaders is absent or disabled */
    bool has_one_source; /* all parents have the same source */

    struct wall tested_slot; /* the latest question to pairing_has_slot() */
    bool has_tested_slot;    /* and the answer */

    struct wall approached_slot; /* of a source: the latest question to pairing_nearest_from() */
    struct wall nearest_from;    /* and the answer */

    uint64_t timing, counted_timing; /* hashes of the keys that decide its slots */
    int64_t slot_count;              /* over a fixed span, for `counted_timing` */
};

/* A name that has `after`, or is in one. No job of that name need exist. */
struct step {
    struct entry *entry;         /* or NULL while there is no such job */
    struct list children;        /* of struct parent_link */
    struct list former_children; /* likewise; see former.h */
    struct list former_parents;  /* of struct former_link, oldest first */
    struct pipeline *pipeline;
    struct link pipeline_link;
    size_t references;

    struct step_layout layout;
    size_t unmet;            /* the parent that last held the step back */
    size_t awaiting;         /* how many of its runs wait for parents */
    struct wall last_slot;   /* the latest that it has ended since the daemon started */
    int64_t joined_tick;     /* of a join of latest runs: its last verdict saw the earlier ends */
    struct wall shared_slot; /* of such a join: the latest that any host is known to have started */
    int64_t copied_tick;     /* the end of the latest run that was copied from another host */
    struct row *remembered;  /* see graph_remember() */
    size_t remembered_count;

    UT_hash_handle hh;
    uint32_t owner; /* the key starts here */
    char name[];
};

struct parent_link {
    struct link link;
    struct step *parent, *child;
};

/* A job's links, one for each name in its `after`. */
struct parent_links {
    struct step *step;
    int64_t missing;     /* how many of the names no job has */
    aeTimeEventId grace; /* runs out before a change of `missing` is an alert */
    struct buf brief;    /* of a wide join: its definition for own_view_init() */
    uint32_t brief_edition;
    size_t count;
    struct parent_link links[];
};

/* How much this host knows of the other hosts' slots. */
enum copies_state {
    COPIES_CURRENT,
    COPIES_BEHIND,   /* a slot with no run here may have had one elsewhere */
    COPIES_ARRIVING, /* they come by job and not by time, so no step is judged until all are in */
};

/* The engine's state for all pipelines. */
struct pipelines {
    struct step *steps;
    uint64_t edition;       /* how often a step or the rules for slots have changed */
    struct step *searching; /* the top of the stack of pairing_advance() */
    uint64_t searching_edition;

    struct list ends;        /* see ends.h */
    struct link *next_child; /* of the first end's step, once `is_telling` */
    bool is_telling;
    bool is_telling_former;                 /* `next_child` has gone on to the former children */
    bool ends_are_stored, ends_were_stored; /* with the latest commit, and before it */

    struct list awaiting; /* runs that wait for a parent */
    struct list unjudged; /* runs whose parents are to be looked at */
    uint64_t judged_edition;
    struct list unheld; /* of struct pipeline */

    enum copies_state copies;
    aeTimeEventId timer;
    aeTimeProc *work; /* flow_work(), which lower files cannot call */
};

/* NULL if the job is in no pipeline. */
struct step *graph_find(const struct engine *engine, const struct entry *entry);

/* Find or add the step, and take a reference to it. */
struct step *graph_take(struct engine *engine, uint32_t owner, const char *name);
void graph_release(struct engine *engine, struct step *step);

/* The job, which is not gone, has come or is about to go. */
void graph_enter(struct engine *engine, struct entry *entry, const char *def);
void graph_leave(struct engine *engine, struct entry *entry);

/* Take the link off its parent's list `children`, and release the parent. */
void graph_unlink(struct engine *engine, struct parent_link *link, struct list *children);

/* The slots of any step may have changed. */
void graph_changed(struct engine *engine);

/* Keep a result that the history here will not have, such as another host's open run. Only the
 * latest are kept, and only until the daemon stops. */
void graph_remember(struct step *step, const struct row *row);

/* Forget the open run that is remembered for this slot; false if there is none. */
bool graph_forget(struct step *step, struct wall slot);

/* Have flow_work() run soon. */
void graph_wake(struct engine *engine);

/* NULL if the step has no job, or one without `after`. */
static inline struct parent_links *step_parents(const struct step *step)
{
    return step->entry && step->entry->activity ? step->entry->activity->parents : NULL;
}

static inline bool step_is_linked(const struct step *step)
{
    return step->children.count > 0 || step_parents(step);
}
