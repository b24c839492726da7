"""The manual covers the tables that drive the programs, and its examples load."""

import re
import shutil
import subprocess
import unittest

from harness import AECROND, SOURCE, DaemonTest

TOP_KEYS = "jobs|defaults|cluster|notifiers|history|locks|metrics|access|system_crontabs|x-[a-z-]+"


def items(page):
    """The words on a man page's .It lines, with Fl spelt out."""
    lines = re.findall(
        r"^\.It (?:.* Xo\n(?s:.*?)\.Xc|.*)$", (SOURCE / "man" / page).read_text(), re.M
    )
    return set(" ".join(lines).replace("Fl ", "-").split())


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def page_flags(page):
    """Each word after Fl on a line gets a dash."""
    text = (SOURCE / "man" / page).read_text()
    return flags(re.sub(r"\bFl (?:\w [,|] )?", "-", text).replace(", -", " --"))


def examples():
    for path in SOURCE.glob("*.md"):
        yield from re.findall(r"^```yaml\n(.*?)^```", path.read_text(), re.M | re.S)
    for path in SOURCE.glob("man/*.[1-8]"):
        for block in re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", path.read_text(), re.M | re.S):
            if re.match(rf"(#.*\n)*({TOP_KEYS}):", block):
                yield block.replace("\\&", "").replace("\\e", "\\")


def keys(schema, prefix=""):
    """Dotted keys, as the manual spells them."""
    for key, value in schema["properties"].items():
        if isinstance(value, dict) and "properties" in value:
            yield from keys(value, f"{prefix}{key}.")
        elif key != "<<":
            yield prefix + key


class Manual(DaemonTest):
    def test_every_yaml_example_loads(self):
        found = list(examples())
        self.assertGreaterEqual(len(found), 4)
        for text in found:
            with self.subTest(text):
                path = self.home / "example.yaml"
                path.write_text(text)
                self.daemon.ctl("check", path)

    @unittest.skipUnless(shutil.which("mandoc"), "needs mandoc")
    def test_no_rendered_quote_opens_inside_another(self):
        """Ql quotes the rest of its line, so a second Ql there nests."""
        quotes = 0
        for path in SOURCE.glob("man/*.[1-8]"):
            text = subprocess.check_output(["mandoc", "-Tutf8", path], encoding="utf-8")
            quotes += text.count("\u2018")
            self.assertEqual(re.findall("\u2018[^\u2019]*\u2018", text), [], path.name)
        self.assertGreater(quotes, 0)

    def test_every_job_key_and_setting_is_described(self):
        table = (SOURCE / "src/job/fields.c").read_text()
        job_keys = set(re.findall(r'\.key = "(.*?)"', table)) - {"argv"}
        settings = set(keys(self.daemon.json("schema", "--settings")))
        self.assertLessEqual({"retry.delay", "history.keep"}, job_keys | settings)
        described = set().union(*(items(page.name) for page in SOURCE.glob("man/aecron*.[57]")))
        self.assertEqual((job_keys | settings) - described, set())

    def test_every_request_is_described(self):
        names = {command["name"] for command in self.daemon.start().call("COMMAND")}
        self.assertEqual(names - items("aecron-protocol.7"), set())

    def test_every_flag_of_the_daemon_is_described(self):
        usage = subprocess.run(
            [AECROND, "--help"], capture_output=True, text=True, check=True
        ).stdout
        self.assertIn("--jobs", flags(usage))
        self.assertEqual(flags(usage) - page_flags("aecrond.8"), set())

    def test_every_command_and_flag_of_aectl_is_described(self):
        commands = re.findall(r"^  ([a-z][a-z-]+)[ ,]", self.daemon.ctl("--help").stdout, re.M)
        self.assertIn("timeline", commands)
        self.assertEqual(set(commands) - {"aectl"} - items("aectl.1"), set())
        table = (SOURCE / "src/job/fields.c").read_text()
        described = page_flags("aectl.1") | {
            "--" + re.sub("[._]", "-", key) for key in re.findall(r'\.key = "(.*?)"', table)
        }
        missing = set()
        for command in set(commands) - {"aectl"}:
            text = self.daemon.ctl(command, "--help").stdout
            self.assertRegex(text, r"Example.*\n.*aectl", command)
            listed = flags(" ".join(re.findall(r"^ +((?:-\w, )?--\S+)", text, re.M)))
            missing |= {(command, flag) for flag in listed - described}
        self.assertEqual(missing, set())


if __name__ == "__main__":
    unittest.main()
