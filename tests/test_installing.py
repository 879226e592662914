import tomllib
from pathlib import Path

import pytest

from scripts.bootstrap import FONTS, QT_LIBRARIES, obstacle

ROOT = Path(__file__).parents[1]


def test_a_wheel_has_every_file_of_the_packages():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-data"]
    shipped = {
        path
        for package, own in patterns.items()
        for pattern in own
        for path in ROOT.joinpath(*package.split(".")).glob(pattern)
    }
    files = (
        path for package in ("app", "beamscope", "engine", "resources") for path in (ROOT / package).rglob("[!.]*")
    )
    data = {path for path in files if path.is_file() and path.suffix != ".py" and "__pycache__" not in path.parts}
    assert data - shipped == set()


def test_the_readme_names_the_system_packages_that_the_scripts_install():
    named = (ROOT / "README.md").read_text("utf-8").split()
    assert [package for package in (*QT_LIBRARIES.values(), *FONTS.values()) if package not in named] == []


@pytest.mark.parametrize(
    ("python", "system", "machine", "way_out"),
    [
        ((3, 15), "linux", "x86_64", "PYTHON=python3.14 scripts/start"),
        ((3, 10), "darwin", "arm64", "PYTHON=python3.14 scripts/start"),
        ((3, 15), "win32", "AMD64", r"py -3.14 scripts\bootstrap.py start"),
        ((3, 12), "darwin", "x86_64", "Linux or Windows"),
    ],
)
def test_a_computer_without_wheels_is_told_a_way_out(python, system, machine, way_out):
    assert way_out in obstacle(python, system, machine)


@pytest.mark.parametrize("python", [(3, 11), (3, 14)])
def test_a_computer_with_wheels_goes_on(python):
    assert obstacle(python, "darwin", "arm64") == obstacle(python, "linux", "x86_64") == ""
