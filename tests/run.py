"""Run the tests on a machine that has only Python: `python tests/run.py [pytest's options]`.

The first run makes `.venv` in the clone and installs the project's dependencies there.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up():
    installed_for, project = ENVIRONMENT / "installed-for.toml", ROOT / "pyproject.toml"
    if installed_for.exists() and installed_for.read_bytes() == project.read_bytes():
        return
    print("Installing the dependencies in .venv; later runs skip this.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "-q", "-e", ".[test,lint]"], cwd=ROOT):
        sys.exit("error: pip could not install the dependencies; its reason is above")
    installed_for.write_bytes(project.read_bytes())


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - the one file that an older Python may run
        sys.exit("error: this project needs Python 3.11 or later")
    set_up()
    if sys.argv[1:] != ["--set-up-only"]:
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[1:]], cwd=ROOT))
