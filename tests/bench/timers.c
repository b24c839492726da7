/* timers.c - ae's timers beside libev's: CPU ns to add, re-arm, cancel and fire, as JSON lines.
 * Delays are random from 1 s to 1 h; re-arming and cancelling go in random order. Neither side
 * reads a clock to arm. To fire, the same deadlines are set an hour back, so that all are due. */
#include <ev.h>
#include <stdio.h>
#include <time.h>

#include "ae/ae.h"
#include "base/hash.h"
#include "base/mem.h"

#define ROUNDS 5

enum {
    ADD,
    REARM,
    CANCEL,
    FIRE,
    OPERATIONS
};

struct load {
    size_t count, fired;
    int32_t *delays, *order;
    aeEventLoop *ae;
    aeTimeEventId *ids;
    struct ev_loop *ev;
    ev_timer *watchers;
    double longest_turn_ns;
};

/* The CPU time since `*mark`, which moves on to now. */
static double lap(double *mark)
{
    struct timespec now;
    double before = *mark;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    *mark = (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
    return *mark - before;
}

static int64_t on_ae(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    ((struct load *)data)->fired++;
    return AE_NOMORE;
}

static void on_ev(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    ((struct load *)watcher->data)->fired++;
}

static void add_ae(struct load *load, struct wall from)
{
    for (size_t i = 0; i < load->count; i++)
        load->ids[i] =
            aeCreateWallEvent(load->ae, wall_add(from, load->delays[i]), on_ae, load, NULL);
}

static void run_ae(struct load *load, double *ns)
{
    struct wall now = aeWallNow(load->ae);
    double mark = 0;

    lap(&mark);
    add_ae(load, now);
    ns[ADD] += lap(&mark);
    for (size_t i = 0; i < load->count; i++)
        aeRearmWallEvent(load->ae, load->ids[load->order[i]], wall_add(now, load->delays[i]));
    ns[REARM] += lap(&mark);
    for (size_t i = 0; i < load->count; i++)
        aeDeleteTimeEvent(load->ae, load->ids[load->order[i]]);
    ns[CANCEL] += lap(&mark);
    add_ae(load, wall_add(now, -HOUR_MS));
    lap(&mark);
    for (load->fired = 0; load->fired < load->count;) {
        aeProcessEvents(load->ae, AE_ALL_EVENTS | AE_DONT_WAIT);
        double turn = lap(&mark);
        ns[FIRE] += turn;
        load->longest_turn_ns = MAX(load->longest_turn_ns, turn);
    }
}

static void add_ev(struct load *load, int64_t from_ms)
{
    for (size_t i = 0; i < load->count; i++) {
        ev_timer_set(&load->watchers[i], (double)(from_ms + load->delays[i]) * 1e-3, 0);
        ev_timer_start(load->ev, &load->watchers[i]);
    }
}

static void run_ev(struct load *load, double *ns)
{
    double mark = 0;

    lap(&mark);
    add_ev(load, 0);
    ns[ADD] += lap(&mark);
    for (size_t i = 0; i < load->count; i++) {
        load->watchers[load->order[i]].repeat = load->delays[i] * 1e-3;
        ev_timer_again(load->ev, &load->watchers[load->order[i]]);
    }
    ns[REARM] += lap(&mark);
    for (size_t i = 0; i < load->count; i++)
        ev_timer_stop(load->ev, &load->watchers[load->order[i]]);
    ns[CANCEL] += lap(&mark);
    add_ev(load, -HOUR_MS);
    lap(&mark);
    for (load->fired = 0; load->fired < load->count;)
        ev_run(load->ev, EVRUN_NOWAIT);
    ns[FIRE] += lap(&mark);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_side(const char *side, double ns[][OPERATIONS], int operation, size_t times)
{
    double each[ROUNDS];

    for (int round = 0; round < ROUNDS; round++)
        each[round] = ns[round][operation] / (double)times;
    qsort(each, ROUNDS, sizeof(each[0]), compare);
    printf(", \"%s_ns\": {\"median\": %.1f, \"min\": %.1f, \"max\": %.1f}", side, each[ROUNDS / 2],
           each[0], each[ROUNDS - 1]);
}

/* A small load is drawn afresh each time, or the processor would learn its branches by heart. */
static void draw(struct load *load, uint64_t seed)
{
    for (size_t i = 0; i < load->count; i++) {
        size_t other = hash_number(seed, 2 * i) % (i + 1);
        load->order[i] = load->order[other];
        load->order[other] = (int32_t)i;
        load->delays[i] =
            (int32_t)(SECOND_MS + hash_number(seed, 2 * i + 1) % (HOUR_MS - SECOND_MS));
    }
}

static void measure(struct load *load)
{
    static const char *const names[] = {"add", "rearm", "cancel", "fire"};
    double ae[ROUNDS + 1][OPERATIONS] = {{0}}, ev[ROUNDS + 1][OPERATIONS] = {{0}};
    size_t repeats = MAX(100000 / load->count, 1);

    /* The first round only warms up. */
    for (size_t i = 0; i < (ROUNDS + 1) * repeats; i++) {
        draw(load, hash_number(0, i));
        run_ae(load, ae[i / repeats]);
        run_ev(load, ev[i / repeats]);
    }
    for (int operation = 0; operation < OPERATIONS; operation++) {
        printf("{\"timers\": %zu, \"operation\": \"%s\"", load->count, names[operation]);
        print_side("ae", ae + 1, operation, repeats * load->count);
        print_side("libev", ev + 1, operation, repeats * load->count);
        puts("}");
    }
    printf("{\"timers\": %zu, \"longest_turn_ms\": %.2f}\n", load->count,
           load->longest_turn_ns / 1e6);
}

static void bench(size_t count)
{
    struct load *load = &(struct load){
        .count = count,
        .delays = mem_zalloc(count * sizeof(int32_t)),
        .order = mem_zalloc(count * sizeof(int32_t)),
        .ae = aeCreateEventLoop(1),
        .ids = mem_zalloc(count * sizeof(aeTimeEventId)),
        .ev = ev_loop_new(EVBACKEND_EPOLL),
        .watchers = mem_zalloc(count * sizeof(ev_timer)),
    };

    if (!load->ae || !load->ev) {
        perror("cannot create an event loop");
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < load->count; i++)
        load->watchers[i] = (ev_timer){.cb = on_ev, .data = load};
    measure(load);
    aeDeleteEventLoop(load->ae);
    ev_loop_destroy(load->ev);
    free(load->delays);
    free(load->order);
    free(load->ids);
    free(load->watchers);
}

int main(void)
{
    bench(1000);
    bench(100000);
    bench(1000000);
    return EXIT_SUCCESS;
}
