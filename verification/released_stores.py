"""Makes real stores with whichever pcatde-dist is installed, for the tests of later releases.

usage: python released_stores.py ARCHIVE.tar.xz

Run it once for each store format, with the release that brought that format. Stores record the paths of their
inputs, so run it in an empty folder whose path may be published.
"""

import signal
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import tomli_w
from astropy.table import Table

import pcatde_dist

SKY = {"size": "1.5 arcmin", "noise": "2 mJy/beam", "cluster": {"preset": "RX J1347.5-1145"}}
RUN = {"chains": 2, "draws": 40, "catalog_every": 4, "checkpoint_every": "0.01 s"}
KNOWN_SOURCES = 3


def unpack_runs(folder):
    """Those of format 1, which release 0.2.0 made. Never make them again."""
    with tarfile.open(Path(__file__).parents[1] / "tests/store/format_1_runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def write_field() -> Path:
    """Three bands with a template and known sources, under the default priors."""
    (config,) = pcatde_dist.mock({"mock": SKY, "run": RUN}, "sky")
    truth = Table.read("sky/truth/catalog.fits")
    truth.sort("flux_PSW", reverse=True)
    truth[truth["on_map"]]["ra", "dec"][:KNOWN_SOURCES].write("sky/known.ecsv")
    known = {"table": "known.ecsv", "position_error": "1 arcsec"}
    config.write_text(config.read_text() + "\n" + tomli_w.dumps({"known": known}))
    return config


def interrupt_in_burn_in(config: Path, store: str) -> None:
    program = [sys.executable, "-c", "from pcatde_dist.cli.main import main; main()"]
    with subprocess.Popen([*program, "run", config, "--store", store, "--set", "run.burn_in=96"]) as process:
        while process.poll() is None:
            with suppress(pcatde_dist.InputError):
                if pcatde_dist.open_store(store, verify=False).warmup_draws > 4:
                    process.send_signal(signal.SIGINT)
                    return
            time.sleep(0.01)


if __name__ == "__main__":
    field = write_field()
    pcatde_dist.run(field, "sampling.zarr", ["run.burn_in=32"])
    interrupt_in_burn_in(field, "burning_in.zarr")
    mocks = SKY | {"bands": ["PSW", "PLW"], "realizations": 2}
    pcatde_dist.run({"mock": mocks, "run": RUN | {"burn_in": 16, "draws": 20}}, "mocks.campaign")
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for path in sorted(Path().rglob("*")):
            if path.is_file() and ".lease" not in path.parts:
                archive.add(path)
