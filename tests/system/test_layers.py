"""The source keeps to the table of modules in HACKING.md."""

import re
import subprocess
import unittest

from harness import BUILD, SOURCE

# Objects of pure directories that are nonetheless meant to reach the system.
IMPURE = re.compile(r"epoll|log|zone|zonefile|offsets")

# What pure code may call in libc: memory, strings, numbers, formatting and aborting.
HARMLESS = re.compile(
    r"(__|__isoc\d+_)?(mem|str|stp|[a-z_]*alloc|free$|v?(sn|as)printf|qsort|bsearch|abort|assert"
    r"|l*abs|imaxabs|to(lower|upper)|is(al|digit|xdigit|space|upper|lower|blank)|ctype|errno"
    r"|stack_chk|asan|ubsan|gcov|popcount|fputs|fwrite|stderr|json_|_GLOBAL_OFFSET_TABLE_)"
)


def layers():
    """Rows of (directories, whether pure), from the top."""
    rows = re.findall(r"^\| (`.*?`) \| .* \|(.*)\|$", (SOURCE / "HACKING.md").read_text(), re.M)
    return [(re.findall(r"`(\w+)`", names), bool(pure.strip())) for names, pure in rows]


def symbols(path, flag):
    listing = subprocess.run(["nm", "-P", flag, path], capture_output=True, text=True, check=True)
    return {line.split()[0] for line in listing.stdout.splitlines()}


class Layers(unittest.TestCase):
    def test_imports_point_down(self):
        depth = {directory: i for i, (directories, _) in enumerate(layers()) for directory in directories}
        for path in SOURCE.glob("src/*/*.[ch]"):
            own = path.parent.name
            self.assertIn(own, depth)
            for other in re.findall(r'^#include "(\w+)/', path.read_text(), re.M):
                self.assertTrue(
                    other == own or depth[other] > depth[own], f"{path} imports {other}"
                )

    def test_pure_modules_make_no_system_calls(self):
        objects = [
            BUILD / "src" / directory / f"{source.stem}.o"
            for directories, pure in layers()
            if pure
            for directory in directories
            for source in (SOURCE / "src" / directory).glob("*.c")
        ]
        self.assertGreater(len(objects), 40)
        pure = [path for path in objects if not IMPURE.fullmatch(path.stem)]
        allowed = set().union(
            *(
                symbols(path, "--defined-only")
                for path in objects
                if path in pure or path.parent.name == "schedule"
            )
        )
        calls = {
            (path.name, name)
            for path in pure
            for name in symbols(path, "-u") - allowed
            if not HARMLESS.match(name)
        }
        self.assertEqual(calls, set())


if __name__ == "__main__":
    unittest.main()
