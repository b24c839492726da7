/* note.h - between a supervisor and its keeper: `aecron-cluster keep`, which speaks to etcd for one
 * run.
 *
 * The keeper's stdin is a SOCK_SEQPACKET socket. The first message is the order's `cluster` text,
 * and each later one, either way, is a note. */
#pragma once

#include "job/result.h"
#include "run/runfile.h"

enum note_kind {
    /* To the keeper. */
    NOTE_GO,      /* the slot has come */
    NOTE_STARTED, /* `pid` leads the job's process group */
    NOTE_ENDED,

    /* From it. */
    NOTE_WON,
    NOTE_REFUSED, /* see `end_cause` and `message` */
    NOTE_RENEWED,
    NOTE_STOP, /* see `end_cause` and `message` */
    NOTE_RELEASED,
};

struct note {
    enum note_kind kind;

    int64_t pid;
    enum result result;
    bool is_last; /* of the slot's attempts */
    struct wall started, finished;

    enum end_cause end_cause;
    struct standing standing;
    int64_t lease_ms;   /* 0 if it holds none */
    int64_t expires_ms; /* by clock_boot_ms(); etcd's own count cannot end sooner */
    char message[400];
};
