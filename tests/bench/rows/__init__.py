"""The rows, in the order in which they run. Each is a function of a bench.Run.

A new subject is a module here, an entry in ROWS, and a line in local.am.
"""

from rows import (cluster, commands, confined, disk, footprint, history, loading, probes, search,
                  starting, steps, stress, users, watching, wide)

ROWS = {
    # First, while no other aecrond shares its pages and lowers its PSS.
    "memory": footprint.memory,
    "running": footprint.running,
    # These three leave work on the agenda, which is done in the pauses of those that follow.
    "idle": footprint.idle,
    "lateness": starting.lateness,
    "burst": starting.burst,
    "confined": confined.confined,
    "steps": steps.steps,
    "queue": steps.queue,
    "timers": probes.timers,
    "next-slot": probes.next_slot,
    "simulation": probes.simulation,
    "load": loading.load,
    "timezone": loading.timezone,
    "dependents": loading.dependents,
    "stress": stress.stress,
    "greedy-user": users.greedy_user,
    "slow-disk": disk.slow_disk,
    "commands": commands.commands,
    "pipeline": commands.pipeline,
    "ps": watching.ps,
    "top": watching.top,
    "history": history.queries,
    "search": search.search,
    "wide": wide.wide,
    "cluster": cluster.cluster,
    "sustained": starting.sustained,
    # Last, since its job goes on running until the agenda is done.
    "writes": disk.writes,
}
