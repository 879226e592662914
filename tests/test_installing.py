import tomllib
from pathlib import Path

from scripts.bootstrap import FONTS, QT_LIBRARIES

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
