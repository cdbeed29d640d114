"""The mapping's tests for mutmut, with all the rows of a table as one test.

mutmut starts pytest for each mutant, and collecting the rows would take most of that time.
Left out are the slow tests, and the digests, which notice any change without saying what is right.
"""

import inspect
from importlib import import_module
from itertools import product

from tests.harness.programs import ROOT

LEFT_OUT = ("test_properties", "test_growth", "test_exports", "test_version")


def tables_of(test):
    for mark in getattr(test, "pytestmark", ()):
        if mark.name == "parametrize":
            names, rows = mark.args
            names = names.split(", ") if isinstance(names, str) else names
            yield [dict(zip(names, row if names[1:] else [row], strict=True)) for row in rows]


def as_one(test):
    rows = [
        {k: v for part in parts for k, v in part.items()} for parts in product(*tables_of(test))
    ]

    def test_all_rows():
        for row in rows:
            test(**row)

    has_all_arguments = rows[0].keys() == inspect.signature(test).parameters.keys()
    return test_all_rows if has_all_arguments and not hasattr(test, "hypothesis") else None


for folder in ("mapping", "scores"):
    for path in sorted((ROOT / "tests" / folder).glob("test_*.py")):
        if path.stem not in LEFT_OUT:
            for name, test in vars(import_module(f"tests.{folder}.{path.stem}")).items():
                if name.startswith("test_"):
                    globals()[f"{path.stem}_{name}"] = as_one(test)
del test
