"""The programs of the previous release, built from git and kept in the build tree."""

import os
import shutil
import subprocess
import unittest

from harness import BUILD, SOURCE

COMMIT = "9f0ea3c"
PROGRAMS = "sbin/aecrond bin/aectl libexec/aecron/aecron-run"


def _git(*words):
    return subprocess.run(["git", "-C", SOURCE, *words], stdout=subprocess.PIPE, check=True).stdout


def _has_history():
    return (SOURCE / ".git").exists() and _git("rev-parse", "--is-shallow-repository") == b"false\n"


def build():
    """The directory that has its bin, sbin and libexec."""
    tree = BUILD / f"tests/system/release-{COMMIT}"
    if (tree / "built").exists():
        return tree
    if not _has_history():
        raise unittest.SkipTest("needs the git history")
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir(parents=True)
    script = (f"tar -x && autoreconf -i && ./configure -q --disable-dependency-tracking CFLAGS=-O0"
              f" && make -s -j{os.cpu_count()} {PROGRAMS} && touch built")
    # The flags of the make that runs the tests must not reach this one.
    done = subprocess.run(script, shell=True, cwd=tree, input=_git("archive", COMMIT),
                          env={"PATH": os.environ["PATH"]}, capture_output=True)
    assert done.returncode == 0, f"cannot build {COMMIT}:\n{os.fsdecode(done.stderr)}"
    return tree
