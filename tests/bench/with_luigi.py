"""Run a graph of steps with Luigi's local scheduler. Usage: with_luigi.py PLAN WORKERS"""

import json
import subprocess
import sys
from pathlib import Path

import luigi

PLAN = Path(sys.argv[1])
GRAPH, ARGV = (json.loads(PLAN.read_text())[key] for key in ("graph", "argv"))


class Step(luigi.Task):
    name = luigi.Parameter()

    def requires(self):
        return [Step(name=parent) for parent in GRAPH[self.name]]

    def output(self):
        return luigi.LocalTarget(PLAN.with_name(f"done-{self.name}"))

    def run(self):
        subprocess.run(ARGV, check=True)
        Path(self.output().path).touch()


if __name__ == "__main__":
    sys.exit(not luigi.build([Step(name="last")], workers=int(sys.argv[2]), local_scheduler=True,
                             log_level="ERROR"))
