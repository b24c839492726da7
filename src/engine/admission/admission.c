/* Offers are judged together, so that a job can move from one file to another in one reload. The
 * stages are: weigh the jobs that the offers would replace, check the names, then the quotas, and
 * then search for cycles.
 *
 * A source whose offer is refused keeps its old jobs, and those may spoil other offers. For names
 * that is followed up directly: each offer lists the jobs that count on taking a name from it.
 * Quotas and cycles are checked again in another round. The rounds are few, so the whole is linear.
 */
#include "engine/admission/admission.h"

#include "job/cycle.h"

#define ROUNDS_MAX 8
#define NONE UINT32_MAX

struct judged_offer {
    struct offer offer;
    struct job_load old, new;
    bool refused;
    int refused_round;
    uint32_t first_heir;   /* of the jobs in other offers that take a name from this source */
    uint32_t next_refused; /* of those whose heirs are still to be told */
};

struct judged_job {
    struct offered_job job;
    uint32_t offer, index;
    uint32_t next_heir;
    bool left_out;
};

struct judged_owner {
    struct admission *admission;
    uint32_t owner;
    struct job_load leaving; /* with sources that go */
    struct job_load pending; /* granted in this round */
    struct cycle_search *search;
    UT_hash_handle hh;
};

enum admission_stage {
    ADMISSION_WEIGH,
    ADMISSION_NAMES,
    ADMISSION_SAVINGS,
    ADMISSION_QUOTAS,
    ADMISSION_CYCLES,
    ADMISSION_GIVE_UP, /* only after ROUNDS_MAX */
    ADMISSION_DONE,
};

struct admission {
    struct engine *engine;
    int64_t max_user_jobs;
    const struct admission_host *host;
    void *context;

    struct judged_offer *offers;
    size_t offer_count;
    struct index by_source;
    struct judged_job *jobs;
    size_t job_count;
    struct index by_name; /* holds each name once */
    struct judged_owner *owners;
    int64_t leaving, pending; /* the jobs of all owners */
    uint32_t first_refused;
    char **copies; /* of definitions that a search has reached, since clients may change those */
    size_t copy_count;

    enum admission_stage stage;
    uint32_t at, at_job;         /* within the stage */
    struct cycle_search *search; /* from the job `at`, if it has begun */
    int round;
    bool round_refused;
};

struct admission *admission_new(struct engine *engine, int64_t max_user_jobs,
                                const struct admission_host *host, void *context)
{
    struct admission *admission = mem_zalloc(sizeof(*admission));

    *admission = (struct admission){.engine = engine,
                                    .max_user_jobs = max_user_jobs,
                                    .host = host,
                                    .context = context,
                                    .first_refused = NONE};
    return admission;
}

void admission_free(struct admission *admission)
{
    if (!admission)
        return;
    struct judged_owner *owner = admission->owners;
    HASH_CLEAR(hh, admission->owners);
    for (struct judged_owner *next; owner; owner = next) {
        next = owner->hh.next;
        cycle_search_free(owner->search);
        free(owner);
    }
    while (admission->copy_count > 0)
        free(admission->copies[--admission->copy_count]);
    free(admission->copies);
    free(admission->offers);
    free(admission->jobs);
    index_destroy(&admission->by_source);
    index_destroy(&admission->by_name);
    free(admission);
}

void admission_offer(struct admission *admission, struct offer offer)
{
    if (offer.source != SOURCE_API)
        index_add(&admission->by_source, offer.source, (uint32_t)admission->offer_count);
    *ARRAY_PUSH(admission->offers, admission->offer_count) =
        (struct judged_offer){.offer = offer, .first_heir = NONE};
}

static struct judged_owner *owner_of(struct admission *admission, uint32_t uid)
{
    struct judged_owner *owner;

    HASH_FIND(hh, admission->owners, &uid, sizeof(uid), owner);
    if (!owner) {
        owner = mem_zalloc(sizeof(*owner));
        *owner = (struct judged_owner){.admission = admission, .owner = uid};
        HASH_ADD(hh, admission->owners, owner, sizeof(uid), owner);
    }
    return owner;
}

/* The index keeps all 32 bits of a source's id, so it gives no false matches. */
static struct judged_offer *offer_for(const struct admission *admission, uint32_t source)
{
    uint32_t probe = 0, at;

    return index_next(&admission->by_source, source, &probe, &at) ? &admission->offers[at] : NULL;
}

static bool stays(const struct admission *admission, const struct entry *entry)
{
    const struct judged_offer *offer = offer_for(admission, entry->source);

    if (offer)
        return offer->refused;
    return entry->source == SOURCE_API || admission->host->stays(admission->context, entry->source);
}

static const struct entry *find_present(const struct admission *admission, uint32_t owner,
                                        const char *name)
{
    const struct entry *entry = registry_find(&admission->engine->jobs, owner, name);

    return entry && !entry->gone ? entry : NULL;
}

static bool is_standing(const struct admission *admission, const struct judged_job *job)
{
    return !job->left_out && !admission->offers[job->offer].refused;
}

/* The latest job to have been given this name, standing or not. */
static struct judged_job *find_offered(const struct admission *admission, uint32_t owner,
                                       const char *name)
{
    uint64_t hash = registry_hash(owner, name);

    for (uint32_t probe = 0, at; index_next(&admission->by_name, hash, &probe, &at);) {
        struct judged_job *job = &admission->jobs[at];
        if (admission->offers[job->offer].offer.owner == owner && strcmp(job->job.named, name) == 0)
            return job;
    }
    return NULL;
}

static struct judged_job *find_standing(const struct admission *admission, uint32_t owner,
                                        const char *name)
{
    struct judged_job *job = find_offered(admission, owner, name);

    return job && is_standing(admission, job) ? job : NULL;
}

bool admission_has(const struct admission *admission, uint32_t owner, const char *name)
{
    return find_standing(admission, owner, name) != NULL;
}

static void refuse_offer(struct admission *admission, uint32_t at, struct objection objection)
{
    struct judged_offer *offer = &admission->offers[at];

    objection.offer = at;
    objection.refuses_offer = true;
    admission->host->object(admission->context, &objection);
    admission->round_refused = true;
    if (offer->refused)
        return;
    offer->refused = true;
    offer->refused_round = admission->round;
    offer->next_refused = admission->first_refused;
    admission->first_refused = at;
}

static void object_to_job(struct admission *admission, struct judged_job *job,
                          struct objection objection)
{
    struct judged_offer *offer = &admission->offers[job->offer];

    objection.offer = job->offer;
    objection.index = job->index;
    objection.job = job->job;
    if (!offer->offer.divisible || objection.kind == OBJECTION_CYCLE) {
        refuse_offer(admission, job->offer, objection);
        return;
    }
    job->left_out = true;
    job_load_add(&offer->new, job_load_of(named_def(job->job.named)), -1);
    admission->host->object(admission->context, &objection);
}

static struct objection name_in_use(const struct entry *holder)
{
    return (struct objection){
        .kind = OBJECTION_NAME_IN_USE, .other_source = holder->source, .other_line = holder->line};
}

/* Tell one job that counted on a name from a refused offer that the name is not free after all. */
static void disinherit(struct admission *admission)
{
    struct judged_offer *offer = &admission->offers[admission->first_refused];

    if (offer->first_heir == NONE) {
        admission->first_refused = offer->next_refused;
        return;
    }
    struct judged_job *heir = &admission->jobs[offer->first_heir];
    const struct entry *holder =
        find_present(admission, admission->offers[heir->offer].offer.owner, heir->job.named);
    offer->first_heir = heir->next_heir;
    if (holder && is_standing(admission, heir))
        object_to_job(admission, heir, name_in_use(holder));
}

/* Each stage takes one step, and gives false when it is over. */

static bool weigh_step(struct admission *admission)
{
    const struct entry *entry = admission->by_source.count > 0
                                    ? registry_next(&admission->engine->jobs, &admission->at)
                                    : NULL;

    if (!entry || stays(admission, entry))
        return entry != NULL;
    struct judged_offer *offer = offer_for(admission, entry->source);
    bool replaced = offer && offer->offer.owner == entry->owner;
    job_load_add(replaced ? &offer->old : &owner_of(admission, entry->owner)->leaving,
                 job_load_of(entry_def(entry)), 1);
    admission->leaving += !replaced;
    return true;
}

/* Of two offers of one name, the source that has the job now keeps it, and else the earlier. */
static void settle_clash(struct admission *admission, struct judged_job *earlier,
                         struct judged_job *later, const struct entry *holder)
{
    uint32_t source = admission->offers[later->offer].offer.source;
    bool later_wins = holder && holder->source == source && source != SOURCE_API;
    const struct judged_job *winner = later_wins ? later : earlier;

    object_to_job(admission, later_wins ? earlier : later,
                  (struct objection){.kind = OBJECTION_NAME_OFFERED,
                                     .other_source = admission->offers[winner->offer].offer.source,
                                     .other_line = winner->job.line});
}

static void check_name(struct admission *admission, struct judged_job *job)
{
    struct judged_offer *offer = &admission->offers[job->offer];
    uint32_t owner = offer->offer.owner, position = (uint32_t)(job - admission->jobs);
    const struct entry *holder = find_present(admission, owner, job->job.named);
    struct judged_job *other = find_offered(admission, owner, job->job.named);
    bool overwrites = holder && holder->source == SOURCE_API && offer->offer.overwrites;

    if (other && is_standing(admission, other))
        settle_clash(admission, other, job, holder);
    else if (holder && !overwrites && stays(admission, holder))
        object_to_job(admission, job, name_in_use(holder));
    if (!is_standing(admission, job))
        return;
    struct judged_offer *giver = holder ? offer_for(admission, holder->source) : NULL;
    if (giver && giver != offer) {
        job->next_heir = giver->first_heir;
        giver->first_heir = position;
    }
    if (overwrites)
        job_load_add(&offer->old, job_load_of(entry_def(holder)), 1);
    uint64_t hash = registry_hash(owner, job->job.named);
    if (other)
        index_remove(&admission->by_name, hash, (uint32_t)(other - admission->jobs));
    index_add(&admission->by_name, hash, position);
}

static bool names_step(struct admission *admission)
{
    if (admission->at == admission->offer_count)
        return false;
    struct judged_offer *offer = &admission->offers[admission->at];
    if (offer->refused || admission->at_job == offer->offer.count) {
        admission->at++;
        admission->at_job = 0;
        return true;
    }
    struct judged_job job = {.offer = admission->at, .index = admission->at_job++};
    job.job = admission->host->job(admission->context, job.offer, job.index);
    if (job.job.named) {
        job_load_add(&offer->new, job_load_of(named_def(job.job.named)), 1);
        *ARRAY_PUSH(admission->jobs, admission->job_count) = job;
        check_name(admission, &admission->jobs[admission->job_count - 1]);
    }
    return true;
}

static struct job_load growth_of(const struct judged_offer *offer)
{
    struct job_load growth = offer->new;

    job_load_add(&growth, offer->old, -1);
    return growth;
}

static void grant(struct admission *admission, const struct judged_offer *offer)
{
    job_load_add(&owner_of(admission, offer->offer.owner)->pending, growth_of(offer), 1);
    admission->pending += growth_of(offer).jobs;
}

static bool grows(const struct judged_offer *offer)
{
    return growth_of(offer).jobs > 0 || growth_of(offer).bytes > 0 || growth_of(offer).parents > 0;
}

/* Offers that shrink are counted first, so that the others can use the room. */
static bool savings_step(struct admission *admission)
{
    if (admission->at == admission->offer_count)
        return false;
    const struct judged_offer *offer = &admission->offers[admission->at++];
    if (!offer->refused && !grows(offer))
        grant(admission, offer);
    return true;
}

static bool quotas_step(struct admission *admission)
{
    struct error err;

    if (admission->at == admission->offer_count)
        return false;
    uint32_t at = admission->at++;
    const struct judged_offer *offer = &admission->offers[at];
    if (offer->refused || !grows(offer))
        return true;
    struct quota_request request = {
        .owner = offer->offer.owner,
        .max_user_jobs = admission->max_user_jobs,
        .growth = growth_of(offer),
        .owner_pending = owner_of(admission, offer->offer.owner)->pending,
        .daemon_pending = admission->pending,
    };
    if (quota_check(admission->engine, &request, &err))
        grant(admission, offer);
    else
        refuse_offer(admission, at, (struct objection){.kind = OBJECTION_QUOTA, .why = err.text});
    return true;
}

/* A definition that has only the `after` of `def`, and lasts as long as the admission. */
static const char *copy_after(struct admission *admission, const char *def)
{
    const char *first = def_get(def, FIELD_AFTER), *end = NULL;

    for (const char *value = first; value; value = values_next(value))
        end = value + strlen(value) + 1;
    if (!end)
        return NULL;
    char *copy = mem_copy(first - 1, (size_t)(end - first) + 1);
    *ARRAY_PUSH(admission->copies, admission->copy_count) = copy;
    return copy;
}

static const char *look_up(void *context, const char *name)
{
    const struct judged_owner *owner = context;
    struct admission *admission = owner->admission;
    const struct judged_job *job = find_standing(admission, owner->owner, name);
    const struct entry *entry = job ? NULL : find_present(admission, owner->owner, name);

    if (job)
        return named_def(job->job.named);
    return entry && stays(admission, entry) ? copy_after(admission, entry_def(entry)) : NULL;
}

/* `root` leads to a cycle that `member` is in. Where the two are in different offers, the root's
 * may well be innocent. */
static void blame_cycle(struct admission *admission, struct judged_job *root, const char *member,
                        const char *why)
{
    struct judged_job *job =
        find_offered(admission, admission->offers[root->offer].offer.owner, member);
    const struct judged_offer *offer = job ? &admission->offers[job->offer] : NULL;

    /* The search saw the offered job, and not an old one, unless an earlier round refused it. */
    if (!offer || job->offer == root->offer ||
        (offer->refused && offer->refused_round < admission->round))
        job = root;
    if (is_standing(admission, job))
        object_to_job(admission, job, (struct objection){.kind = OBJECTION_CYCLE, .why = why});
}

static bool cycles_step(struct admission *admission)
{
    const char *member;
    struct error err;

    if (admission->at == admission->job_count)
        return false;
    struct judged_job *root = &admission->jobs[admission->at];
    if (!admission->search && is_standing(admission, root) &&
        def_get(named_def(root->job.named), FIELD_AFTER)) {
        struct judged_owner *owner =
            owner_of(admission, admission->offers[root->offer].offer.owner);
        if (!owner->search)
            owner->search = cycle_search_new(look_up, owner);
        admission->search = owner->search;
        cycle_search_from(admission->search, root->job.named);
    } else if (!admission->search || !cycle_search_is_busy(admission->search)) {
        admission->search = NULL;
        admission->at++;
    } else if (!cycle_search_step(admission->search, &member, &err)) {
        blame_cycle(admission, root, member, err.text);
    }
    return true;
}

static bool give_up_step(struct admission *admission)
{
    static const struct objection objection = {
        .kind = OBJECTION_UNSETTLED,
        .why = "too many other changes were refused to judge this one; correct those first"};

    if (admission->at == admission->offer_count)
        return false;
    if (!admission->offers[admission->at].refused)
        refuse_offer(admission, admission->at, objection);
    admission->at++;
    return true;
}

static void begin_round(struct admission *admission)
{
    admission->round++;
    admission->round_refused = false;
    admission->pending = -admission->leaving;
    for (struct judged_owner *owner = admission->owners; owner; owner = owner->hh.next) {
        owner->pending = (struct job_load){0};
        job_load_add(&owner->pending, owner->leaving, -1);
        cycle_search_free(owner->search);
        owner->search = NULL;
    }
}

static void end_stage(struct admission *admission)
{
    enum admission_stage next = admission->stage + 1;

    if (admission->stage == ADMISSION_CYCLES && !admission->round_refused)
        next = ADMISSION_DONE;
    else if (admission->stage == ADMISSION_CYCLES && admission->round < ROUNDS_MAX)
        next = ADMISSION_SAVINGS;
    if (next == ADMISSION_SAVINGS)
        begin_round(admission);
    admission->stage = next;
    admission->at = 0;
}

bool admission_step(struct admission *admission)
{
    static bool (*const steps[])(struct admission *) = {
        [ADMISSION_WEIGH] = weigh_step,     [ADMISSION_NAMES] = names_step,
        [ADMISSION_SAVINGS] = savings_step, [ADMISSION_QUOTAS] = quotas_step,
        [ADMISSION_CYCLES] = cycles_step,   [ADMISSION_GIVE_UP] = give_up_step,
    };

    if (admission->first_refused != NONE)
        disinherit(admission);
    else if (admission->stage == ADMISSION_DONE)
        return false;
    else if (!steps[admission->stage](admission))
        end_stage(admission);
    return true;
}
