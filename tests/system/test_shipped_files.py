"""The units and samples that are installed, as the tools that read them see them."""

import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import AECROND, AECTL, SOURCE

try:
    import jsonschema
    import yaml
except ImportError:
    jsonschema = None


@unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd")
class Units(unittest.TestCase):
    def test_systemd_accepts_the_units(self):
        for name, scope in (("aecron", "--system"), ("aecron-user", "--user")):
            text = (SOURCE / f"contrib/packaging/{name}.service.in").read_text()
            with self.subTest(name), tempfile.TemporaryDirectory() as directory:
                unit = Path(directory, "aecron.service")
                unit.write_text(text.replace("@sbindir@", str(AECROND.parent))
                                .replace("@bindir@", str(AECTL.parent)))
                runs = shutil.copy(SOURCE / "contrib/packaging/aecron-runs.service", directory)
                done = subprocess.run(["systemd-analyze", "verify", scope, "--man=no", unit, runs],
                                      env={"XDG_RUNTIME_DIR": directory}, capture_output=True,
                                      text=True)
                self.assertEqual(done.returncode, 0, done)
                # An unknown key or a bad value is only a warning.
                self.assertNotIn("aecron", done.stderr)


@unittest.skipUnless(jsonschema, "needs python3-jsonschema and python3-yaml")
class Schemas(unittest.TestCase):
    def validate(self, text, *flags):
        schema = json.loads(subprocess.check_output([AECTL, "schema", *flags]))
        document = yaml.safe_load(text)
        self.assertTrue(document)
        # An editor takes dates as text.
        jsonschema.validate(json.loads(json.dumps(document, default=str)), schema)

    def test_sample_jobs_are_accepted(self):
        samples = list(SOURCE.glob("etc/jobs.d/*.yaml"))
        self.assertTrue(samples)
        for path in samples:
            self.validate(path.read_text())

    def test_sample_settings_are_accepted_with_every_key_in_use(self):
        sample = (SOURCE / "etc/aecrond.yaml").read_text().splitlines()
        self.validate("\n".join(line[1:] for line in sample if line[1:2].isalpha() or
                                line.startswith("#  ")), "--settings")

    def test_mistakes_are_refused(self):
        for job in ("shedule: '@daily', command: x", "every: 1h", "every: soon, command: x",
                    "every: 1h, command: x, overlap: never", "every: 1h, at: now, command: x",
                    "every: 1h, command: x, notify: {when: [always]}"):
            with self.subTest(job), self.assertRaises(jsonschema.ValidationError):
                self.validate(f"jobs: {{a: {{{job}}}}}")
        with self.assertRaises(jsonschema.ValidationError):
            self.validate("history: {kept: 1d}", "--settings")


if __name__ == "__main__":
    unittest.main()
