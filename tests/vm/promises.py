"""The promises about slots, checked by comparing a job's history with the witness."""

from collections import Counter

from harness import epoch

NOT_RUN = ("missed", "skipped")


def repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]


def assert_honest(job, rows, slots, *, cut=False):
    """No slot ran twice, each that ran has a row that allows it, and each success did run.

    Only if the power was `cut` may a run be lost."""
    runs = {row["slot"]: row for row in rows if row["result"] not in NOT_RUN}
    assert not repeated(slots), f"{job} ran twice: {repeated(slots)}"
    assert len(runs) == sum(row["result"] not in NOT_RUN for row in rows), f"{job}: two rows"
    for slot in slots:
        assert slot in runs, f"{job} ran at {slot}, and its history has no such run"
    for slot, row in runs.items():
        assert row["result"] == "ok" or (cut and row["result"] == "lost"), row
        assert row["result"] != "ok" or slot in slots, f"{job} did not run: {row}"


def assert_accounted(rows, interval_ms):
    """From the first row to the last, each slot is in exactly one."""
    spans = sorted((round(epoch(row["slot"]) * 1000), row["count"]) for row in rows)
    for (start, count), (following, _) in zip(spans, spans[1:]):
        assert start + count * interval_ms == following, f"a gap or an overlap at {following} ms"
