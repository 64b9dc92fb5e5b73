"""pyproject.toml and constraints.txt agree."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    return [Requirement(line) for group in groups for line in group]


def test_every_requirement_has_a_lower_bound():
    for requirement in requirements():
        assert ">=" in {clause.operator for clause in requirement.specifier}, requirement


def test_every_requirement_is_pinned_within_its_bounds():
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    for requirement in requirements():
        name = canonicalize_name(requirement.name)
        versions = [clause.version for pin in pins if pin.name == name for clause in pin.specifier]
        assert versions, requirement
        assert all(version in requirement.specifier for version in versions), requirement
