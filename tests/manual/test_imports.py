"""The files of each crate import one another in no circle."""

import graphlib
import re
from pathlib import Path

import pytest
from command import ROOT

CRATES = [
    "core/src",
    "core/policy/src",
    "core/data/src",
    "core/evaluate/src",
    "core/regress/src",
    "core/bandit/src",
    "core/learn/src",
    "native/src",
    "python/src",
    "web/src",
    "web/src/page",
]


def module_of(path):
    return path.with_suffix("").parts[: -1 if path.stem in ("mod", "lib", "main") else None]


def imports(module, text, modules):
    """Each imported path within the crate, and whether it is only passed on."""
    code = text.split("#[cfg(test)]")[0]
    for public, start, last in re.findall(r"^(pub\S* )?use ((?:\w+::)+)(\w+|\{[^}]*\})", code, re.MULTILINE):
        first, *rest = start.split("::")[:-1]
        base = {"crate": (), "super": module[:-1]}.get(first, (*module, first))
        if first in ("crate", "super") or base in modules:
            for name in re.findall(r"\w+", last):
                yield (*base, *rest, name), bool(public)


def graph(sources):
    """For each module, those that define what it imports."""
    found = {module: list(imports(module, text, sources)) for module, text in sources.items()}

    def home(path):
        module = next(path[:end] for end in range(len(path), -1, -1) if path[:end] in sources)
        passed_on = [other for other, _ in found[module] if other[-1:] == path[len(module) :]]
        return home(passed_on[0]) if passed_on else module

    return {
        module: {home(path) for path, public in paths if not public} - {module}
        for module, paths in found.items()
    }


@pytest.mark.parametrize("crate", CRATES)
def test_no_circle(crate):
    inner = [ROOT / other for other in [*CRATES, "web/src/bin"] if Path(crate) in Path(other).parents]
    files = [file for file in (ROOT / crate).rglob("*.rs") if not any(map(file.is_relative_to, inner))]
    sources = {module_of(file.relative_to(ROOT / crate)): file.read_text() for file in files}
    for module, text in list(sources.items()):
        # A module whose file is another crate's is checked there.
        sources |= {(*module, name): "" for name in re.findall(r"#\[path = .*\]\nmod (\w+);", text)}
    edges = graph(sources)
    assert any(edges.values())
    graphlib.TopologicalSorter(edges).prepare()


def test_a_circle_through_a_reexport_is_found():
    edges = graph({(): "pub use a::A;", ("a",): "use super::b::{B, C};", ("b",): "use crate::A;"})
    assert edges == {(): set(), ("a",): {("b",)}, ("b",): {("a",)}}
