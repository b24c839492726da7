"""Take the examples from a man page, and run them."""

import re
import subprocess

from harness import PATIENCE, SOURCE


def blocks(page, section):
    source = (SOURCE / "man" / page).read_text()
    text = re.search(rf"^\.Ss {section}.*?(?=^\.S[sh])", source, re.M | re.S)[0]
    return [block.replace("\\&", "").replace("\\e", "\\")
            for block in re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", text, re.M | re.S)]


def transcript(test, text, **run):
    """Run each command of the text, and yield it with the output shown and the real one."""
    commands = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M)
    test.assertTrue(commands)
    for command, shown in commands:
        done = subprocess.run(command, shell=True, text=True, capture_output=True,
                              timeout=PATIENCE, **run)
        test.assertEqual(done.returncode, 0, done)
        yield command, shown, done.stdout
