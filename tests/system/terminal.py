"""A program in a tmux server of its own, for tests of what is on the screen."""

import re
import shlex
import shutil
import subprocess

from harness import PATIENCE, wait_for

HAS_TMUX = bool(shutil.which("tmux"))


class Terminal:
    """When the program ends, the screen says "exit" and its status."""

    def __init__(self, home, env, command, size=(80, 24), **variables):
        self.base = ["tmux", "-u", "-f", "/dev/null", "-S", str(home / "tmux.sock")]
        self.env = {**env, "SHELL": "/bin/sh"}
        settings = [f"{key}={value}" for key, value in {"LC_ALL": "C.UTF-8", **variables}.items()]
        line = shlex.join(["env", "-u", "NO_COLOR", *settings, *map(str, command)])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1],
                  f"{line}; echo exit $?; sleep {10 * PATIENCE}")

    def tmux(self, *words):
        return subprocess.run([*self.base, *map(str, words)], env=self.env, check=True,
                              capture_output=True, encoding="utf-8", timeout=PATIENCE).stdout

    def close(self):
        self.tmux("kill-server")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern, *flags):
        """Wait for a screen in which the pattern is found, and return it."""
        def found():
            screen = self.screen(*flags)
            return re.search(pattern, screen) and screen
        try:
            return wait_for(found, pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}, on:\n{self.screen(*flags)}") from None
