"""From a user's table to the priors of known sources."""

import difflib
import re
from collections import Counter

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_KNOWN
from pcatde_dist.config.priors import KnownSettings
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.positions import Positions, has_positions, read_positions
from pcatde_dist.maps.tables import UserTable, split_name
from pcatde_dist.model.problem import Domain, KnownSources

EXACT = 0.003  # of the FWHM: the error of a position that has none
MOST_NAMED = 12  # columns, in a note

_ERROR = r"(?:e|err|error|unc|uncertainty|sig|sigma)"
_POSITION = r"(?:pos|position|positional|astrometric|radec)"
# The keys that each of our columns may have. Those of the identifier are in order of preference.
_POSITION_ERROR = rf"{_POSITION}_?{_ERROR}|{_ERROR}_?{_POSITION}"
_PRIOR_FLUX = r"(?:prior_?flux|flux_?prior)"
_PRIOR_FLUX_ERROR = rf"{_PRIOR_FLUX}_?{_ERROR}|{_ERROR}_{_PRIOR_FLUX}"
_IDENTIFIERS = (
    r"(?:source|src|obj|object|main|target|galaxy)_?(?:id|name)|identifier|designation",
    r"source|src|object|target|number|seq|cntr",
    r".+_(?:id|name)",
)
# The axes of error ellipses, as 2MASS, VizieR and SExtractor name them, and their usual unit.
_ELLIPSES = {
    ("err_maj", "err_min"): "arcsec",
    ("errmaj", "errmin"): "arcsec",
    ("errawin_world", "errbwin_world"): "deg",
    ("erra_world", "errb_world"): "deg",
}


def read_known(
    settings: KnownSettings, first: LoadedBand, domain: Domain, is_ideal: bool, notes: list[str]
) -> tuple[KnownSources, str]:
    """And the table's rows of them, as ECSV."""
    table = UserTable(settings.table, has_positions, notes)
    positions = read_positions(table, first.whole)
    x, y = positions.x - first.grid.origin[1], positions.y - first.grid.origin[0]
    inside = domain.contains(*(np.nan_to_num(axis, nan=-1e9).clip(-1e9, 1e9) for axis in (x, y)))
    if not 0 < inside.sum() <= MAX_KNOWN:
        raise table.fault(f"{inside.sum():,} of its sources are on the map; it needs 1 to {MAX_KNOWN:,}")
    exact = EXACT * first.band.beam.fwhm
    position_sd = np.maximum(_position_errors(settings, table, positions, first.grid), exact)
    key = _identifier(table)
    names = table.text(key) if key else np.arange(1, len(table) + 1).astype(str)
    columns = (names, x, y, position_sd, *_flux_priors(settings, table, first.band.flux_unit))
    names, x, y, position_sd, mean, width = (column[inside] for column in columns)
    _require_nothing_overlooked(table)
    _require_distinct_places(table, names, x, y, exact)
    notes.append(
        f"{table.label}: {len(names):,} known sources, of its {len(table):,}, are on the map or its margin"
    )
    if unused := table.unused:
        named = ", ".join(unused[:MOST_NAMED]) + f", and {len(unused) - MOST_NAMED} more" * bool(
            unused[MOST_NAMED:]
        )
        notes.append(f"{table.label}: columns used: {', '.join(table.used)}; only carried through: {named}")
    known = KnownSources(
        tuple(names.tolist()), x, y, position_sd, mean, width, settings.complete, follows_listing=not is_ideal
    )
    return known, table.as_ecsv(inside, key)


def _find(table: UserTable, pattern: str) -> str | None:
    keys = [key for key in table.keys if re.fullmatch(pattern, key)]
    if keys[1:]:
        raise table.fault(f"{table.name(keys[0])} and {table.name(keys[1])} mean the same; keep one")
    return keys[0] if keys else None


def _identifier(table: UserTable) -> str | None:
    """Its key. A column called id or name must serve. Any other is taken only if it can."""
    if plain := [key for key in ("id", "name") if key in table.keys]:
        if fault := _fault_in_names(table.text(plain[0])):
            raise table.fault(fault)
        return plain[0]
    likely = [key for pattern in _IDENTIFIERS for key in table.keys if re.fullmatch(pattern, key)]
    for key in dict.fromkeys([*table.with_meaning("meta.id;meta.main"), *likely]):
        if not (fault := _fault_in_names(table.text(key, is_use=False))):
            return key
        table.notes.append(f"{table.label}: {table.name(key)} cannot name the sources, since {fault}")
    return None


def _fault_in_names(names: np.ndarray) -> str | None:
    if (blank := names == "").any():
        return f"row {np.argmax(blank) + 1} has no identifier"
    repeated = [name for name, count in Counter(names.tolist()).items() if count > 1]
    return f"the identifier {repeated[0]!r} stands in more than one row" if repeated else None


def _position_errors(settings: KnownSettings, table: UserTable, positions: Positions, grid: Grid) -> Floats:
    """In pixels. The prior is round, so two axes give their root mean square."""
    given = settings.position_error
    usual = 0.0 if given is None else grid.pixels(given, "known.position_error")
    keys, assumed = _error_columns(table, positions, grid)
    if unitless := [key for key in keys if not (assumed or table.stated_unit(key))]:
        if given is None:
            name = table.name(unitless[0])
            raise table.fault(
                f'{name} states no unit; call it, say, "{name} (arcsec)", or set known.position_error instead'
            )
        keys = []
    variances = []
    for key in keys:
        unit = {"pix": u.pix, "s": u.s}.get(
            table.stated_unit(key).replace("pixel", "pix") or assumed, u.arcsec
        )
        errors = table.numbers(key, unit, assumed, blanks=True)
        if (errors < 0).any():
            raise table.fault(f"{table.name(key)} is negative in row {np.argmax(errors < 0) + 1}")
        if unit == u.s and positions.sky is not None:  # seconds of right ascension
            errors, unit = 15 * errors * np.cos(positions.sky.spherical.lat.rad), u.arcsec
        variances.append(
            (errors * grid.pixels(1 * (u.pix if unit == u.pix else u.arcsec), table.name(key))) ** 2
        )
    return np.asarray(
        np.nan_to_num(np.sqrt(np.mean(variances or np.full((1, len(table)), np.nan), 0)), nan=usual)
    )


def _error_columns(table: UserTable, positions: Positions, grid: Grid) -> tuple[list[str], str]:
    """Their keys, and the unit that they have unless they state one; none where catalogues differ."""
    if key := _find(table, _POSITION_ERROR):
        return [key], "pix" if grid.pixel_size is None else "arcsec"
    if positions.sky is None:
        return positions.error_keys, "pix"
    if positions.error_keys:
        return positions.error_keys, "arcsec" if positions.error_keys == ["sigra", "sigdec"] else ""
    found = (
        (keys, unit) for axes, unit in _ELLIPSES.items() if (keys := [k for k in axes if k in table.keys])
    )
    return next(found, ([], ""))


def _flux_priors(settings: KnownSettings, table: UserTable, unit: str) -> tuple[Floats, Floats]:
    """The mean and sd of ln flux, for a log-normal with each row's moments; NaN where the row has none."""
    keys = {"prior_flux": _find(table, _PRIOR_FLUX), "prior_flux_err": _find(table, _PRIOR_FLUX_ERROR)}
    if not any(keys.values()):
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    for name, key in keys.items():
        if key is None:
            raise table.fault(f"a flux prior needs the column {name} too")
        if not table.stated_unit(key) and settings.flux_unit is None:
            raise table.fault(f'{table.name(key)} has no unit; set known.flux_unit, as in "{unit}"')
    mean, sd = (
        table.numbers(str(key), u.Unit(unit), settings.flux_unit, blanks=True) for key in keys.values()
    )
    if (bad := (mean <= 0) | (sd <= 0) | (np.isnan(mean) != np.isnan(sd))).any():
        raise table.fault(
            f"row {np.argmax(bad) + 1} needs prior_flux and its error both positive, or both blank"
        )
    variance = np.log1p((sd / mean) ** 2)
    return np.log(mean) - variance / 2, np.sqrt(variance)


def _require_nothing_overlooked(table: UserTable) -> None:
    ours = ("position_error", "prior_flux", "prior_flux_err")
    for name in table.unused:
        key = split_name(name)[0]
        meant = [each for each in ours[::-1] if each in key] or difflib.get_close_matches(key, ours, 1, 0.85)
        if meant:
            raise table.fault(
                f"the column {name!r} looks like {meant[0]}, but is not understood. Give it that name, with "
                "any unit in brackets, or a name unlike it"
            )


def _require_distinct_places(
    table: UserTable, names: np.ndarray, x: Floats, y: Floats, within: float
) -> None:
    """Two rows for one source would each get an arbitrary share of its flux."""
    from scipy.spatial import KDTree

    places = np.column_stack([x, y])
    distances, nearest = KDTree(places).query(places, 2, distance_upper_bound=within)
    if len(twins := np.flatnonzero(np.isfinite(distances[:, 1]))):
        pairs = dict.fromkeys(
            " and ".join(map(repr, names[np.sort(nearest[row])].tolist())) for row in twins[:10]
        )
        raise table.fault(
            f"{len(twins):,} rows share a position with another, such as {'; '.join(pairs)}. "
            "No map can tell their fluxes apart, so keep one row for each place"
        )
