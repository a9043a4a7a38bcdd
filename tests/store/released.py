"""Real stores of format 1, made by release 0.2.0 with `verification/released_stores.py`.

Never make them again.
"""

import tarfile
from pathlib import Path


def unpack_runs(folder):
    with tarfile.open(Path(__file__).with_name("format_1_runs.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
