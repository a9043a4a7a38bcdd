"""A run, opened for analysis."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.io import fits
from astropy.table import Table

from pcatde_dist.analysis.checks import error_scales
from pcatde_dist.analysis.components import Maps, component_maps, maps_as_fits, model_draws
from pcatde_dist.analysis.condensing import MIN_PREVALENCE, condense_draws
from pcatde_dist.analysis.draws import counted_draws, read_chains, require_draws
from pcatde_dist.analysis.export import write_fits
from pcatde_dist.analysis.local import LocalRhat, local_rhat
from pcatde_dist.analysis.objects import find_objects, without_knots
from pcatde_dist.analysis.predictive import predictive_checks
from pcatde_dist.analysis.provenance import provenance
from pcatde_dist.analysis.report.verdict import Finding, fit_finding
from pcatde_dist.analysis.shapes import axis_columns
from pcatde_dist.analysis.surroundings import FittedMaps
from pcatde_dist.analysis.tables import column, source_table, summary_table
from pcatde_dist.config.planes import named_files
from pcatde_dist.diagnostics.convergence import Verdict, diagnose_store, judge
from pcatde_dist.diagnostics.traces import Trace, read_traces
from pcatde_dist.errors import InputError
from pcatde_dist.maps.on_sky import axes_on_sky
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.problem import Problem
from pcatde_dist.outputs import replacing, require_replaceable
from pcatde_dist.store.campaign import CampaignFolder
from pcatde_dist.store.files import Location
from pcatde_dist.store.reader import Store, open_store

if TYPE_CHECKING:
    from xarray import DataTree

MOST_SOURCES = 1e7  # held at once, over all draws
MAP_DRAWS, FEWEST_MAP_DRAWS = 200, 50
FIELD_COST = 3  # times fewer, where each draw's fields must be solved for
MAP_PIXELS = 5e7  # rendered in all; larger maps get fewer draws


class Run:
    """The last commit of a store. Nothing is read or computed until it is asked for."""

    def __init__(self, store: Store) -> None:
        self.store, self.problem = store, store.problem

    @property
    def tree(self) -> "DataTree":
        """For ArviZ."""
        return self.store.tree

    def catalogs(self, limit: int | None = None) -> Iterator[Table]:
        """Streams one table a draw, evenly thinned to at most `limit` over all chains."""
        for chain, draw, catalog in self.store.catalogs(limit=limit):
            table = source_table(self.problem, catalog)
            if catalog.spread is not None:
                band = self.problem.bands[0]
                table.add_columns(
                    axis_columns(band, *axes_on_sky(band, catalog.x, catalog.y, catalog.spread))
                )
            table.add_column(column("chain", [chain] * len(table), "", "Chain").astype(int), 0)
            table.add_column(column("draw", [draw] * len(table), "", "Draw in `posterior`").astype(int), 1)
            table.meta["bands"] = self.problem.band_names
            yield table

    @cached_property
    def chains(self) -> list[list[Catalog]]:
        """The draws' counted sources as plain arrays, thinned only if they would not fit in memory."""
        return read_chains(self.store, MOST_SOURCES)

    def draws(self, limit: int = 400) -> list[Catalog]:
        """At most `limit` catalogues, evenly spaced through all the chains, as the measures take them.

        An object that has structure is one source in them. An empty row of a list has no flux.
        """
        draws = [
            draw for chain in range(self.store.chains) for draw in counted_draws(self.store, chain, limit)
        ]
        return without_knots(self.problem, draws, find_objects(self.problem, draws))

    @cached_property
    def maps(self) -> Maps:
        """`maps[band][component]` has a `mean`, a `median` and an `sd`."""
        return component_maps(self.store, self._map_draws)

    @property
    def input_files(self) -> list[Path]:
        """Where the run found its maps, masks and tables."""
        return list(named_files(json.loads(self.store.attributes["settings"])))

    def hdus(self) -> fits.HDUList:
        """The data and all of `maps`, with names such as PSW_DATA and PSW_DIFFUSE_MEAN."""
        return fits.HDUList([fits.PrimaryHDU(), *maps_as_fits(self.problem, self.maps)])

    def write_maps(self, path: Location, overwrite: bool = False) -> None:
        """Writes `hdus` as one FITS file. Only `overwrite` replaces an input, or a file that is not ours."""
        require_replaceable(Path(path), overwrite, self.input_files)
        hdus = self.hdus()[1:]
        with replacing(Path(path), overwrite) as scratch:
            write_fits(hdus, scratch)

    def condense(self, min_prevalence: float = MIN_PREVALENCE, flux_draws: bool = False) -> Table:
        """One row a source, brightest first. `flux_draws` adds a column of each row's draws in each band."""
        residuals, backgrounds = (
            [each[part].mean for each in self.maps.values()] for part in ("residual", "diffuse")
        )
        maps = FittedMaps(residuals, backgrounds, self.fields)
        table = condense_draws(self.as_fitted, self.chains, maps, min_prevalence, flux_draws)
        table.meta.update(provenance(self.problem), converged=self.converged, verdict=self.fit.headline)
        return table

    @cached_property
    def traces(self) -> list[Trace]:
        return read_traces(self.store)

    @cached_property
    def summary(self) -> Table:
        """The mean, R-hat and ESS of what is monitored. Of each of the details, it has the worst elements."""
        require_draws(self.store)
        return summary_table(self.verdict.diagnoses)

    @cached_property
    def hyperparameters(self) -> Table:
        """The same for the inferred priors alone."""
        require_draws(self.store)
        names = [name for name, each in self.store.variables.items() if each.role == "hyperparameter"]
        return summary_table(diagnose_store(self.store, names))

    @cached_property
    def fields(self) -> Fields | None:
        """The noise and the fields as the pilot chain settled them. None in the ideal model."""
        return Fields(self.problem, self.store.settled) if self.store.settled else None

    @cached_property
    def as_fitted(self) -> Problem:
        """The problem, with the settled white noise for its errors, times their mean inferred scale."""
        scales, problem = error_scales(self.store), self.fields.problem if self.fields else self.problem
        bands = [replace(band, error=band.error * scales.get(band.name, 1)) for band in problem.bands]
        return replace(self.problem, bands=tuple(bands))

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.store)

    @property
    def converged(self) -> bool:
        """Whether every monitored quantity that varies meets the run's targets."""
        return self.verdict.converged

    @cached_property
    def fit(self) -> Finding:
        """Whether the model fits the maps, as the report says it."""
        return fit_finding(self)

    def local_rhat(self) -> LocalRhat:
        """R-hat maps of local flux and source count."""
        beams = self.problem.domain.mask.size / self.problem.bands[0].beam.fwhm ** 2
        most = int(np.clip(5e6 / self.store.chains / beams, 32, 500))
        return local_rhat(self.problem, [chain[:: -(-len(chain) // most)] for chain in self.chains])

    def predictive_checks(self) -> Table:
        """Statistics of the draws' residuals, against those of pure noise."""
        models = ([parts.sum(0) for parts in draw] for draw in model_draws(self.store, self._map_draws // 2))
        return predictive_checks(self.as_fitted, models)

    @property
    def _map_draws(self) -> int:
        pixels = sum(band.image.size for band in self.problem.bands)
        return int(np.clip(MAP_PIXELS / pixels, FEWEST_MAP_DRAWS, MAP_DRAWS)) // (
            FIELD_COST if self.fields else 1
        )


def open_run(store: Location) -> Run:
    """Opens a store for analysis, also while its run goes on.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.

    Returns
    -------
    Run

    Examples
    --------
    >>> cloud = pcatde_dist.open_run("field.zarr").maps["PSW"]["diffuse"]
    """
    if CampaignFolder(store).exists():
        raise InputError(f"{store} is a campaign; use `pcatde pool`, or name one of its members/NAME.zarr")
    return Run(open_store(store))
