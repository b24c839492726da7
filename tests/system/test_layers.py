"""The source keeps to the table of modules in HACKING.md, and to the rules of its style.

Each rule is a function that lists what breaks it. `Source` applies the rules to the tree, and
`Rules` shows on small examples that each of them can fail.
"""

import functools
import os
import re
import subprocess
import unittest
from collections import Counter, defaultdict
from pathlib import PurePath

from harness import BUILD, SOURCE

CYCLE_FILES_MAX = 6
DIRECTORY_FILES_MAX = 25

# Subdirectories that lie in the same layer as their parent.
SAME_LAYER = {"engine/pipeline": "engine", "ctl/commands/pipeline": "ctl/commands"}

# Files of pure directories that are nonetheless meant to reach the system.
IMPURE = re.compile(r"epoll|log|log_entry|zone|zonefile|offsets")

# What pure code may call in libc: memory, strings, numbers, formatting and aborting.
HARMLESS = re.compile(
    r"(__|__isoc\d+_)?(mem|str|stp|[a-z_]*alloc|free$|v?(sn|as)printf|qsort|bsearch|abort|assert"
    r"|l*abs|imaxabs|to(lower|upper)|is(al|digit|xdigit|space|upper|lower|blank|punct)|ctype"
    r"|errno|stack_chk|asan|ubsan|gcov|popcount|fputs|fwrite|stderr|json_|fnmatch"
    r"|_GLOBAL_OFFSET_TABLE_|u?(div|mod|divmod)di\d|aeabi_)"
)

# The files that a rule covers, the words that it rules out, and what to write instead.
# A word that also has a proper use is ruled out only as a type, or only in some pages.
WORDS = [
    ("", r"(sub)?folders?", "directory"),
    ("", r"rivals?", "other cron"),
    ("", r"couriers?", "delivery queue"),
    ("", r"struct letter", "notification"),
    ("", r"envelopes?(?! sender| address)", "target"),
    ("", r"struct traces?", "orphan run"),
    ("", r"troubles(?!_by_)", "health"),
    ("", r"struct marker", "commit stamp"),
    ("", r"facts", "reply map"),
    ("", r"intake", "stable read"),
    ("", r"rosters?", "job set"),
    ("", r"struct pass", "reload pass"),
    ("", r"struct feed", "events"),
    ("", r"(struct|enum) (ending|outcome)", "result"),
    ("", r"keepers?", "lease agent"),
    ("", r"struct board", "etcd keys"),
    ("", r"struct lanes", "claim limiter"),
    ("", r"struct note", "lease message"),
    ("", r"struct order", "run request"),
    ("", r"struct progress", "run status"),
    ("", r"struct echo", "stdout tee"),
    ("", r"seats?", "list node"),
    ("", r"over the most(?! recent)", "exceeds the maximum of"),
    ("", r"under the least", "is below the minimum of"),
    ("", r"quotes round", "quotes around"),
    (r"man/(crontab|aecron-migrate)", r"tables?", "crontab"),
    (r"man/.*\.[15]$", r"(?<!in a )rows?", "history entry"),
]


def read_table(text):
    """Rows of (directories, whether pure), from the top."""
    rows = re.findall(r"^\| (`.*?`) \| .* \|(.*)\|$", text, re.M)
    return [(re.findall(r"`([\w/]+)`", names), bool(pure.strip())) for names, pure in rows]


def directory_of(path):
    """As the table names it: daemon/commands for src/daemon/commands/list.c."""
    return str(PurePath(path).parent.relative_to("src"))


def layer_of(path):
    return SAME_LAYER.get(directory_of(path), directory_of(path))


def includes(texts):
    return {path: {f"src/{header}" for header in re.findall(r'^#include "(.*/.*)"', text, re.M)}
            for path, text in texts.items()}


def upward_uses(table, uses):
    """`uses` maps each file to those that it needs. Directories in one row may not use another."""
    depth = {name: i for i, (names, _) in enumerate(table) for name in names}
    found = set()
    for path, others in uses.items():
        own = layer_of(path)
        if own not in depth:
            found.add(f"{own} is not in the table")
            continue
        found |= {f"{path} uses {other}" for other in others if layer_of(other) != own
                  and depth.get(layer_of(other), -1) <= depth[own]}
    return sorted(found)


@functools.cache
def symbols(path):
    """The global names that an object or program defines, and those that it refers to."""
    listing = subprocess.run(["nm", "-P", "-g", path], capture_output=True, text=True, check=True)
    kinds = dict(line.split()[:2] for line in listing.stdout.splitlines())
    undefined = {name for name, kind in kinds.items() if kind in "Uwv"}
    return kinds.keys() - undefined, undefined


def references(objects, program):
    """For each file that is linked into the program, the files whose functions or data it uses."""
    linked = {path: symbols(built) for path, built in objects.items()
              if symbols(built)[0] <= symbols(program)[0]}
    # Each main.c defines main(), but only one finds all else that it needs in this program.
    ours = set().union(*(symbols(built)[0] for built in objects.values()))
    linked = {path: names for path, names in linked.items()
              if names[1] & ours <= symbols(program)[0]}
    home = {name: path for path, (defined, _) in linked.items() for name in defined}
    return {path: {home[name] for name in used if name in home}
            for path, (_, used) in linked.items()}


def large_cycles(uses):
    """Each group of too many files that all reach each other, with the references among them."""
    def reached_from(path):
        seen, pending = set(), [path]
        while pending:
            new = uses[pending.pop()] - seen
            seen |= new
            pending += new
        return seen
    reach = {path: reached_from(path) for path in uses}
    cycles = {frozenset(other for other in reach[path] if path in reach[other]) for path in uses}
    return [f"a cycle of {len(cycle)} files:" + "".join(
        f"\n  {path} -> {' '.join(sorted(uses[path] & cycle))}" for path in sorted(cycle))
        for cycle in cycles if len(cycle) > CYCLE_FILES_MAX]


def crowded_directories(paths):
    counts = Counter(directory_of(path) for path in paths if path.endswith(".c"))
    return [f"{name} has {count} .c files" for name, count in counts.items()
            if count > DIRECTORY_FILES_MAX]


def reused_tags(texts):
    places = defaultdict(list)
    for path, text in texts.items():
        code = re.sub(r'''/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])*\'''', " ", text, flags=re.S)
        code = re.sub(r"__attribute__\(\(.*?\)\)", " ", code)
        for tag in re.findall(r"\b(?:struct|enum|union)\s+(\w+)\s*\{", code):
            places[tag].append(path)
    return [f"{tag} is defined in {' and '.join(paths)}" for tag, paths in places.items()
            if len(paths) > 1]


def ruled_out_words(texts):
    """An underscore parts words, except after the tag of a type."""
    found = []
    for scope, words, better in WORDS:
        pattern = re.compile(rf"(?<![a-z])(?!(?:struct|enum) [a-z]+_)(?:{words})(?![a-z])")
        found += [f"{path}: '{match[0]}' should be '{better}'"
                  for path, text in texts.items() if re.match(scope, path)
                  for match in pattern.finditer(f"{path}\n{text}".lower())]
    return sorted(set(found))


def system_calls(objects):
    """What the files of pure directories call, apart from each other and harmless parts of libc."""
    pure = {path: built for path, built in objects.items()
            if not IMPURE.fullmatch(PurePath(path).stem)}
    allowed = set().union(*(symbols(built)[0] for path, built in objects.items()
                            if path in pure or directory_of(path) == "schedule"))
    return [f"{path} calls {name}" for path, built in pure.items()
            for name in sorted(symbols(built)[1] - allowed) if not HARMLESS.match(name)]


def read_all(pattern):
    return {str(path.relative_to(SOURCE)): path.read_text() for path in SOURCE.glob(pattern)}


class Source(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.table = read_table((SOURCE / "HACKING.md").read_text())
        cls.texts = read_all("src/**/*.[ch]")
        built = {path: BUILD / f"{path[:-2]}.o" for path in cls.texts if path.endswith(".c")}
        cls.objects = {path: place for path, place in built.items() if place.exists()}
        # configure leaves out the few files that need an optional library.
        assert len(cls.objects) > 0.9 * len(built), built.keys() - cls.objects.keys()
        programs = [path for pattern in ("bin/*", "sbin/*", "libexec/aecron/*")
                    for path in BUILD.glob(pattern) if os.access(path, os.X_OK)
                    and not path.is_symlink()]
        cls.programs = {path.name: references(cls.objects, path) for path in programs}
        assert len(cls.programs["aecrond"]) > 100, cls.programs["aecrond"]

    def assert_none(self, breaches):
        self.assertFalse(bool(breaches), "".join(f"\n{breach}" for breach in breaches))

    def test_the_table_names_only_directories_that_exist(self):
        named = {name for names, _ in self.table for name in names}
        self.assert_none(named - set(map(directory_of, self.texts)))

    def test_includes_point_down(self):
        self.assert_none(upward_uses(self.table, includes(self.texts)))

    def test_references_point_down(self):
        self.assert_none(sorted({breach for uses in self.programs.values()
                                 for breach in upward_uses(self.table, uses)}))

    def test_no_call_cycle_is_large(self):
        self.assert_none([f"{name} has {cycle}" for name, uses in self.programs.items()
                          for cycle in large_cycles(uses)])

    def test_no_directory_is_crowded(self):
        self.assert_none(crowded_directories(self.texts))

    def test_each_tag_has_one_definition(self):
        self.assert_none(reused_tags(self.texts))

    def test_words_that_are_ruled_out_stay_out(self):
        self.assert_none(ruled_out_words(self.texts | read_all("man/*.[1-8]")))

    def test_aectl_links_no_library_that_only_one_command_needs(self):
        program = (BUILD / "bin/aectl").read_bytes()
        self.assertEqual(re.findall(rb"lib(?:pcre2|ncurses)[\w-]*\.so", program), [])

    def test_pure_modules_make_no_system_calls(self):
        pure = {name for names, is_pure in self.table if is_pure for name in names}
        objects = {path: built for path, built in self.objects.items()
                   if layer_of(path) in pure}
        self.assertGreater(len(objects), 40)
        self.assert_none(system_calls(objects))


class Rules(unittest.TestCase):
    TABLE = read_table("| `a` | Top | |\n| `a/x`, `a/y` | Middle | |\n| `b` | Bottom | yes |\n")

    def test_a_use_may_point_down_but_not_up_or_sideways(self):
        for user, used, allowed in (("a", "a/x", True), ("a/x", "a/x", True), ("a/x", "b", True),
                                    ("a/x", "a", False), ("a/x", "a/y", False), ("b", "a", False),
                                    ("a/new", "b", False), ("a", "a/new", False)):
            uses = includes({f"src/{user}/one.c": f'#include "{used}/two.h"\n'})
            self.assertEqual(upward_uses(self.TABLE, uses) == [], allowed, (user, used))

    def test_references_are_read_from_the_objects(self):
        objects = {f"src/{name}.c": BUILD / f"src/{name}.o" for name in ("base/buf", "base/mem")}
        self.assertEqual(references(objects, BUILD / "sbin/aecrond"),
                         {"src/base/buf.c": {"src/base/mem.c"}, "src/base/mem.c": set()})

    def test_a_cycle_may_have_six_files_but_not_seven(self):
        def ring(size):
            return {"caller": {"0"}, "leaf": set(),
                    **{str(i): {str((i + 1) % size), "leaf"} for i in range(size)}}
        self.assertEqual(large_cycles(ring(6)), [])
        self.assertRegex(large_cycles(ring(7))[0], r"^a cycle of 7 files:\n  0 -> 1\n")

    def test_a_directory_may_have_25_files_but_not_26(self):
        paths = [f"src/a/{i}.c" for i in range(25)] + ["src/a/0.h", "src/a/x/0.c"]
        self.assertEqual(crowded_directories(paths), [])
        self.assertEqual(crowded_directories([*paths, "src/a/25.c"]), ["a has 26 .c files"])

    def test_a_tag_may_be_mentioned_but_not_defined_again(self):
        first = {"a.c": "char quote = '\"';\nstruct one {\n    int i;\n};"}
        mentions = 'struct one; /* struct one { */ char *s = "enum one {";'
        self.assertEqual(reused_tags({**first, "b.c": mentions}), [])
        self.assertEqual(reused_tags({**first, "b.c": "enum one { A };"}),
                         ["one is defined in a.c and b.c"])

    def test_words_are_found_in_prose_and_in_names(self):
        for path, text in (("src/a.c", "/* Folders */"), ("src/a.c", "courier_send()"),
                           ("src/rival.c", ""), ("src/a.c", "struct note *n"),
                           ("man/crontab.5", "a table"), ("man/aectl.1", "20 rows")):
            self.assertEqual(len(ruled_out_words({path: text})), 1, (path, text))
        self.assertEqual(ruled_out_words({"src/a.c": "arrival, a table, struct pass_state",
                                          "man/aectl.1": "three in a row"}), [])

    def test_a_system_call_is_found(self):
        self.assertRegex("\n".join(system_calls({"src/sys/clock.c": BUILD / "src/sys/clock.o"})),
                         "src/sys/clock.c calls _*clock_gettime")


if __name__ == "__main__":
    unittest.main()
