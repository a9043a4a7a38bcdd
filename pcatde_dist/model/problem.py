"""Everything that defines one posterior: data and priors, as plain arrays.

A prior's number is its fixed value or, where `Problem.inferred` names it, the centre of its hyperprior.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.lens import Lens


@dataclass(frozen=True, eq=False)
class Domain:
    """Where sources may lie: reference pixels, on a grid continued `border` pixels past the frame."""

    mask: Bools  # mask[y + border, x + border]
    border: int

    @classmethod
    def around(cls, usable: Bools, margin: float) -> "Domain":
        """The pixels within `margin` pixels, inclusive, of a usable one."""
        from scipy.ndimage import distance_transform_edt

        reach = margin * (1 + 1e-6)  # a whole number of pixels stays inclusive after a unit conversion
        return cls(distance_transform_edt(~np.pad(usable, int(reach))) <= reach, int(reach))

    def without_margin(self, usable: Bools) -> "Domain":
        """Those pixels, and the small holes and saturated cores among them."""
        from scipy.ndimage import distance_transform_edt

        depth = distance_transform_edt(np.pad(self.mask, 1))[1:-1, 1:-1]
        return Domain((depth >= self.border + 1) | np.pad(usable, self.border), self.border)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def contains(self, x: Floats, y: Floats) -> Bools:
        row, column = self.pixel(x, y)
        rows, columns = self.mask.shape
        on_grid = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        return np.asarray(on_grid & self.mask[row.clip(0, rows - 1), column.clip(0, columns - 1)])

    def pixel(self, x: Floats, y: Floats) -> tuple[Ints, Ints]:
        """The row and column of the mask, which may be past its edge."""
        row, column = (np.floor(np.asarray(v) + 0.5).astype(int) + self.border for v in (y, x))
        return row, column


@dataclass(frozen=True, eq=False)
class SourcePrior:
    min_flux: float  # of the brightness
    slope: float  # from min_flux to the first break
    penalty: float  # the log prior cost of one more source
    # Of ln(flux in a band / flux in the reference band), for the bands after the first.
    color_mean: Floats = field(default_factory=lambda: np.zeros(0))
    color_covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    breaks: tuple[float, ...] = ()  # rising fluxes above min_flux, where the slope changes
    later_slopes: tuple[float, ...] = ()  # one after each break
    confusion_flux: float | None = None  # under min_flux: uncounted sources go on down to it
    tapers_correlations: bool = False  # narrows the priors of the colours' later partial correlations
    # (band,): the reference band's floor over each one's. With these, a few sources have rare colours.
    band_weights: Floats | None = None

    def brightness(self, flux: Floats) -> Floats:
        """What the counts are of: the greatest weighted flux or, with no weights, the reference flux."""
        if self.band_weights is None:
            return flux[..., 0]
        return np.asarray(np.multiply(flux, self.band_weights, order="F").max(-1))  # quicker in that order

    def is_counted(self, flux: Floats) -> Bools:
        """In single precision, so that a stored catalogue gives the same answer."""
        if not self.confusion_flux:
            return np.ones(len(flux), bool)
        return np.asarray(self.brightness(flux.astype(np.float32)) >= np.float32(self.min_flux))

    @cached_property
    def leading_band(self) -> int:
        """The one that gives the brightness of a source of the stated colours."""
        weights = self.band_weights
        return 0 if weights is None else int(np.argmax(weights * np.exp([0, *self.color_mean])))

    @property
    def knots(self) -> Floats:
        """The flux at which each segment of the power law begins."""
        return np.array([*filter(None, [self.confusion_flux]), self.min_flux, *self.breaks])

    @cached_property
    def log_knots(self) -> Floats:
        return np.log(self.knots)

    @property
    def first_counted(self) -> int:
        """The segment that begins at min_flux."""
        return int(self.confusion_flux is not None)


@dataclass(frozen=True, eq=False)
class ResolvedPrior:
    """Where resolved sources may lie, and how large and how faint they may be."""

    domain: Domain
    sizes: Floats  # rising FWHM in reference pixels: the edges of the bins in which they are counted
    counts: Floats  # in each bin: the mean of the prior on their mean number
    floors: Floats  # on the brightness, at each of those edges

    @property
    def floor(self) -> float:
        return float(self.floors[0])

    @cached_property
    def log_sizes(self) -> Floats:
        return np.log(self.sizes)

    def size_bin(self, log_size: Floats) -> Ints:
        return np.searchsorted(self.log_sizes[1:-1], log_size)

    def seen(self, x: Floats, y: Floats, log_size: Floats) -> Floats:
        """About what share of a source's light falls in the domain."""
        pixel = np.ravel_multi_index(self.domain.pixel(x, y), self.domain.mask.shape, mode="clip")
        return np.asarray(self._seen[self.size_bin(log_size), pixel])

    @cached_property
    def _seen(self) -> Floats:
        from scipy.ndimage import gaussian_filter

        mask, sizes = self.domain.mask, np.sqrt(self.sizes[1:] * self.sizes[:-1])
        shares = [
            gaussian_filter(mask.astype("f4"), size / FWHM_PER_SIGMA, mode="constant") for size in sizes
        ]
        return np.where(mask, shares, 1).reshape(len(sizes), -1)


@dataclass(frozen=True, eq=False)
class KnownSources:
    """A list of places. Each holds a source for certain, unless it may be empty."""

    names: tuple[str, ...]
    x: Floats  # reference pixels
    y: Floats
    position_sd: Floats  # along each axis
    # Of ln(reference flux), which is logistic. Where they are NaN, the sources share inferred ones.
    log_flux_mean: Floats
    log_flux_sd: Floats
    complete: bool = False  # whether there are no other sources
    # Whether the rows with no flux prior of their own follow `listing`, and so may be empty.
    follows_listing: bool = False

    @property
    def shares_flux_prior(self) -> Bools:
        return np.isnan(self.log_flux_mean)


@dataclass(frozen=True, eq=False)
class FourierPrior:
    order: int  # at least 1
    rms: float
    index: float
    colors: Floats  # one factor a band; the first is 1


@dataclass(frozen=True, eq=False)
class FieldPrior:
    """Which Gaussian fields the maps may hold. How strong each is, the pilot chain settles."""

    lattice: Lattice
    flux_noise: Floats  # (band,): a lone source's flux error amid all of them, roughly
    faint: bool = False  # galaxies under the floor
    cloud_colors: Floats | None = None  # (band,), or None for no cloud
    fixed_colors: tuple[str, ...] = ()  # the bands in which the config gives that colour
    correlated: tuple[str, ...] = ()  # the bands whose noise may be correlated
    rescaled: tuple[str, ...] = ()  # and those whose errors may be off by a factor


@dataclass(frozen=True, eq=False)
class Template:
    """One free amplitude, and the maps that it multiplies."""

    label: str  # such as "sz_PLW"
    images: dict[str, Floats]  # by band name: regridded, convolved and finite
    unit: str = "mJy/beam"  # of the amplitude; "" for a pure number
    prior_mean: float = 0.0
    prior_sd: float = np.inf
    shape: int | None = None  # its place in `Problem.shapes`, if that is inferred
    factors: tuple[float, ...] = ()  # and then the factor on the profile in each band


@dataclass(frozen=True, eq=False)
class TemplateShape:
    """An elliptical profile, whose x, y and shape have a normal prior. `ellipses` defines a shape."""

    name: str
    radii: Floats  # over its size
    heights: Floats
    stated: Floats  # in reference pixels
    sd: Floats  # zero for what is fixed


@dataclass(frozen=True, eq=False)
class Labels:
    """What only the outputs use. Two runs that differ in these alone are the same run."""

    wavelengths: Floats  # (band,), in micrometres; NaN where it is not known
    known_table: NDArray[np.uint8] | None = None  # the list's rows, with all their columns, as ECSV in UTF-8


@dataclass(frozen=True, eq=False)
class Problem:
    bands: tuple[Band, ...]  # the first is the reference
    domain: Domain
    sources: SourcePrior
    fourier: FourierPrior | None = None
    templates: tuple[Template, ...] = ()
    background_sd: float = np.inf  # of a prior centred on zero
    known: KnownSources | None = None
    # The hyperparameters that are sampled, by their names in the store, each with any bands that it is for.
    inferred: dict[str, tuple[str, ...]] = field(default_factory=dict)
    fields: FieldPrior | None = None  # None in the ideal model
    resolved: ResolvedPrior | None = None  # None where all are points. It needs the fields' lattice
    labels: Labels | None = None
    shapes: tuple[TemplateShape, ...] = ()  # these two need the fields' lattice too
    lens: Lens | None = None

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    @cached_property
    def linear_templates(self) -> list[Template]:
        return [template for template in self.templates if template.shape is None]

    @cached_property
    def shaped_templates(self) -> list[Template]:
        return [template for template in self.templates if template.shape is not None]

    @property
    def flux_noise(self) -> Floats:
        """A lone source's flux error in each band, roughly."""
        return self.fields.flux_noise if self.fields else np.array([band.flux_noise for band in self.bands])

    @cached_property
    def fwhm(self) -> float:
        """Of the leading band's beam, in reference pixels: the scale on which sources are told apart."""
        band = self.bands[self.sources.leading_band]
        return band.reference_fwhm if self.sources.leading_band else band.beam.fwhm

    @cached_property
    def may_be_empty(self) -> Bools:
        """By identity, which is 0 for a blind source and n for the list's nth row."""
        known = self.known
        return np.append(
            False, known.shares_flux_prior & known.follows_listing if known else np.zeros(0, bool)
        )

    @cached_property
    def infers_listing(self) -> bool:
        return bool(self.may_be_empty.any())

    def is_certain(self, identity: Ints) -> Bools:
        """Such a source has a flux prior apart from the counts, which is of its reference flux."""
        return self._is_certain.take(identity)

    @cached_property
    def _is_certain(self) -> Bools:
        return np.append(False, ~self.may_be_empty[1:])

    def empty_rows(self, identity: Ints) -> int:
        """How many there are, where the sources have those identities."""
        return int(np.count_nonzero(self.may_be_empty) - np.count_nonzero(self.may_be_empty[identity]))

    def infers_in_bands(self, name: str) -> Bools:
        return np.array([band.name in self.inferred.get(name, ()) for band in self.bands])
