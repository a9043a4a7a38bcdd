"""Break runs on purpose, and check that nothing is lost: `python -m verification.faults --help`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pcatde_dist.store.reader import open_store
from verification.faults import costs
from verification.faults.cluster import Cluster
from verification.faults.command import Command, settings
from verification.faults.compare import Draws, draws_of
from verification.faults.field import write_field
from verification.faults.freezes import run_with_freezes
from verification.faults.kills import run_with_kills
from verification.faults.nodes import run_with_lost_node
from verification.faults.s3 import s3_server

MOST_OVERHEAD = 0.03
MOST_GROWTH = 25  # MB; the closing summary's imports and catalogues take most of it

Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")]
app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


@contextmanager
def undisturbed(draws: int) -> Iterator[tuple[Path, dict[str, object], Draws]]:
    with tempfile.TemporaryDirectory() as folder:
        config, store = write_field(Path(folder)), Path(folder, "reference.zarr")
        with Command("run", config, "--store", store, *settings(draws=draws)) as command:
            conclude([command.output] if command.finish() else [], quiet=True)
        yield config, {"draws": draws}, draws_of(open_store(store))


def conclude(faults: list[str], quiet: bool = False) -> None:
    if faults:
        raise SystemExit("\n".join(["FAILED", *faults]))
    if not quiet:
        print("passed")


@app.command()
def kills(count: int = 100, seed: int = 0, draws: int = 1000) -> None:
    """SIGKILL the coordinator at random moments, commits included, while a reader opens the store."""
    with undisturbed(draws) as (config, run, reference):
        tally, faults = run_with_kills(config, run, reference, count, seed)
    print(", ".join(f"{name}: {number}" for name, number in tally.items()))
    conclude(faults)


@app.command()
def freezes(count: int = 100, seed: int = 0, s3: bool = False) -> None:
    """Freeze a writer at random moments of a commit, take its store over, and wake it."""
    with s3_server() if s3 else tempfile.TemporaryDirectory() as place:
        tally, faults = run_with_freezes(place, count, seed)
    print(", ".join(f"{name}: {number}" for name, number in tally.items()))
    conclude(faults)


@app.command()
def node(draws: int = 1000) -> None:
    """Remove a cluster's node in mid-run."""
    with undisturbed(draws) as (config, run, reference), Cluster() as cluster:
        conclude(run_with_lost_node(cluster, config, run, reference))


@app.command()
def overhead(config: Path, overrides: Overrides = None) -> None:
    """Measure what checkpoints and R-hat checks cost."""
    with tempfile.TemporaryDirectory() as folder:
        shares = costs.time_shares(config, Path(folder, "run.zarr"), overrides or [])
    print(", ".join(f"{name}: {share:.2%}" for name, share in shares.items()))
    conclude([f"they cost over {MOST_OVERHEAD:.0%}"] * int(sum(shares.values()) > MOST_OVERHEAD))


@app.command()
def memory(config: Path, overrides: Overrides = None) -> None:
    """Watch the coordinator's memory over a run to ten times the usual ESS."""
    with tempfile.TemporaryDirectory() as folder:
        sizes = costs.memory_by_tenth(
            config, Path(folder, "run.zarr"), ["run.target_ess=4000", *(overrides or [])]
        )
    print("MB in each tenth of the run:", *(f"{size:.0f}" for size in sizes))
    conclude(["memory grew"] * (max(sizes[5:]) - max(sizes[:5]) > MOST_GROWTH))


app()
