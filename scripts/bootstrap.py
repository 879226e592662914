"""Makes `.venv`, installs what is missing, then opens the window or runs the checks. Standard library only."""

import ctypes
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
# Those for which every package in constraints.txt has a wheel. torch is the last to get one.
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
# What Qt's X11 platform loads, and the Debian package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
FONTS = {
    "en": "fonts-noto-core",
    "th": "fonts-noto-core",
    "zh-cn": "fonts-noto-cjk",
    "und-zsye": "fonts-noto-color-emoji",
}
TEST_PROGRAMS = {"Xvfb": "xvfb", "xauth": "xauth"}
SIDE_BY_SIDE = ("--numprocesses=2", "--dist=loadfile")
CHECKS = ("ruff check .", "ruff format --check .", "mypy", "lint-imports")


def run(*command: str | Path) -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def has_font(language: str) -> bool:
    return bool(shutil.which("fc-list") and subprocess.check_output(["fc-list", f":lang={language}"]))


def install_system_packages(for_tests: bool) -> None:
    missing = {package for library, package in QT_LIBRARIES.items() if not loads(library)}
    missing |= {package for language, package in FONTS.items() if not has_font(language)}
    missing |= {package for program, package in TEST_PROGRAMS.items() if for_tests and not shutil.which(program)}
    if not missing:
        return
    packages = " ".join(sorted(missing))
    command = f"apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq fontconfig {packages}"
    if shutil.which("apt-get") and os.geteuid() == 0 and subprocess.call(["sh", "-c", command]) == 0:
        return
    print("Some of Qt's system libraries or fonts are missing. On Debian or Ubuntu, run:", file=sys.stderr)
    print(f"  sudo apt-get install {packages}", file=sys.stderr)


def install_python_packages(for_tests: bool) -> None:
    """Once for each state of the requirements."""
    if not (PROGRAMS / ("pip.exe" if os.name == "nt" else "pip")).exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(requirements + bytes(ROOT)).hexdigest()[:12]}"
    if not stamp.exists() or (for_tests and stamp.read_text() != "dev"):
        print("Installing Beamscope into .venv. The first time takes a few minutes.", file=sys.stderr)
        run(PYTHON, "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", ".[dev]" if for_tests else ".")
        stamp.write_text("dev" if for_tests else "")


def obstacle(python: "tuple[int, ...]", system: str, machine: str) -> str:
    """Why pip would fail on such a computer, with a way out. Empty if it wouldn't."""
    if (system, machine) == ("darwin", "x86_64"):
        return (
            "Beamscope needs torch, which is no longer built for Intel Macs. On Apple silicon, use an arm64 Python, "
            "outside Rosetta. On an Intel Mac, use Linux or Windows, which may be a virtual machine."
        )
    if OLDEST_PYTHON <= python <= NEWEST_PYTHON:
        return ""
    this, oldest, newest = (".".join(map(str, each)) for each in (python, OLDEST_PYTHON, NEWEST_PYTHON))
    command = (
        f"py -{newest} scripts\\bootstrap.py start" if system == "win32" else f"PYTHON=python{newest} scripts/start"
    )
    return (
        f"Beamscope's libraries are built for Python {oldest} to {newest}, and this is {this}. "
        f"Install Python {newest} beside it, from python.org, and run: {command}"
    )


def main(job: str, *arguments: str) -> None:
    # An environment that is there keeps its own Python, whichever runs this script.
    if not PYTHON.exists() and (why := obstacle(sys.version_info[:2], sys.platform, platform.machine())):
        sys.exit(why)
    if sys.platform == "linux":
        install_system_packages(for_tests=job == "test")
    install_python_packages(for_tests=job == "test")
    if job == "start":
        command = [str(PYTHON), str(ROOT / "main.py"), *arguments]
        if os.name == "nt":
            sys.exit(subprocess.call(command))
        os.execv(PYTHON, command)
    for check in () if arguments else CHECKS:
        program, *flags = check.split()
        run(PROGRAMS / program, *flags)
    run(PYTHON, "-m", "pytest", "-q", *(arguments or SIDE_BY_SIDE))


if __name__ == "__main__":
    main(*sys.argv[1:])
