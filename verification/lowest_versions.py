"""Installs the lowest version that pyproject.toml allows of each dependency, and runs the demo with them.

    python verification/lowest_versions.py FOLDER

FOLDER, a new one, gets an environment and the demo's files. The exit status is that of a step that fails.
"""

import argparse
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEMO = (
    ("mock", ROOT / "configs/demo.toml", "--output", "demo"),
    ("check", "demo/config.toml", "--output", "demo/check.png"),
    ("run", "demo/config.toml", "--store", "demo/run.zarr"),
    ("status", "demo/run.zarr"),
    ("condense", "demo/run.zarr", "--output", "demo/catalog.fits"),
    ("report", "demo/run.zarr", "--output", "demo/report.html"),
    ("--help",),
)
WITH_ARVIZ = (
    "import arviz, pcatde_dist; "
    "print(arviz.summary(pcatde_dist.open_run('demo/run.zarr').tree['posterior'].to_dataset(), 'n_sources'))"
)


def lowest_pins() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = [*project["dependencies"], *project["optional-dependencies"]["s3"]]
    return [re.sub(r">=([^,]+).*", r"==\1", need) for need in needs]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    venv.create(folder / "lowest", with_pip=True)
    python, pcatde = (folder / "lowest/bin" / name for name in ("python", "pcatde"))
    for step in (
        (python, "-m", "pip", "install", "--quiet", f"{ROOT}[s3]", *lowest_pins()),
        *((pcatde, *words) for words in DEMO),
        (python, "-c", WITH_ARVIZ),
    ):
        print("$", Path(step[0]).name, *step[1:], flush=True)
        if status := subprocess.run(step, cwd=folder).returncode:
            return status
    print("The demo runs on the lowest versions.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
