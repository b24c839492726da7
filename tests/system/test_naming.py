"""A file with tests is called test_SUBJECT.py and is listed, so that no test is left out."""

import re
import unittest

from harness import SOURCE

DIRECTORIES = [SOURCE / "tests" / name for name in ("system", "faults", "vm")]


class Naming(unittest.TestCase):
    def test_a_file_has_tests_exactly_if_its_name_says_so(self):
        for directory in DIRECTORIES:
            paths = set(directory.glob("*.py"))
            with_tests = {path for path in paths
                          if re.search(r"^\s+def test", path.read_text(), re.M)}
            self.assertTrue(with_tests, directory)
            self.assertEqual(with_tests, {path for path in paths if path.match("test_*")})

    def test_every_file_is_listed(self):
        for directory in DIRECTORIES:
            listed = re.findall(rf"tests/{directory.name}/(\w+\.py)",
                                (directory / "local.am").read_text())
            self.assertEqual(set(listed), {path.name for path in directory.glob("*.py")})


if __name__ == "__main__":
    unittest.main()
