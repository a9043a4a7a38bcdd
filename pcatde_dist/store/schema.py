"""The names under which a store holds a problem. They are part of the format, and the classes' names are not.

A problem's "document" is made of dicts, lists, plain values and `Described` arrays.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.model.band import Band, PixelMapping
from pcatde_dist.model.beam import GaussianBeam, ImageBeam
from pcatde_dist.model.filters import Transfer
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.lens import Lens
from pcatde_dist.model.optics import Optics
from pcatde_dist.model.problem import (
    Domain,
    FieldPrior,
    FourierPrior,
    KnownSources,
    Labels,
    Problem,
    ResolvedPrior,
    SourcePrior,
    Template,
    TemplateShape,
)

LEVEL = "level"  # stands for the unit of the maps


class UnknownPartError(Exception):
    """A document holds something that the schema does not."""


class Kind(Protocol):
    def document(self, value: Any) -> Any: ...

    def build(self, document: Any) -> Any: ...


class Plain:
    """A number, a text, None, or a tuple of them."""

    def document(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return [self.document(member) for member in value]
        return value.item() if isinstance(value, np.generic) else value

    def build(self, document: Any) -> Any:
        return tuple(document) if isinstance(document, list) else document


class Array:
    def __init__(self, dims: str, units: str, description: str) -> None:
        self.dims, self.units, self.description = dims.split(), units, description

    def document(self, value: NDArray[Any] | None) -> "Described | None":
        return None if value is None else Described(value, self)

    def build(self, document: NDArray[Any]) -> NDArray[Any]:
        return document


@dataclass(frozen=True)
class Described:
    values: NDArray[Any]
    kind: Array


class Record:
    """A class or None. A field that an older store lacks takes the class's default.

    `renamed` gives the attribute for each stored name that the class has given up.
    """

    def __init__(self, cls: type, renamed: Mapping[str, str] = {}, /, **fields: Kind) -> None:
        self.cls, self.fields = cls, fields
        self.attributes = {name: renamed.get(name, name) for name in fields}

    def document(self, value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        return {
            name: kind.document(getattr(value, self.attributes[name])) for name, kind in self.fields.items()
        }

    def build(self, document: dict[str, Any] | None) -> Any:
        if document is None:
            return None
        if document.keys() - self.fields.keys():
            raise UnknownPartError
        return self.cls(**{self.attributes[k]: self.fields[k].build(part) for k, part in document.items()})


class Either:
    """One of several records, which their fields tell apart."""

    def __init__(self, *records: Record) -> None:
        self.records = records

    def document(self, value: Any) -> Any:
        return next(record for record in self.records if isinstance(value, record.cls)).document(value)

    def build(self, document: dict[str, Any]) -> Any:
        for record in self.records:
            if document.keys() <= record.fields.keys():
                return record.build(document)
        raise UnknownPartError


class Each:
    """A tuple, or a dict by name, whose members are of one kind."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def document(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.kind.document(member) for name, member in value.items()}
        return [self.kind.document(member) for member in value]

    def build(self, document: Any) -> Any:
        if isinstance(document, dict):
            return {name: self.kind.build(member) for name, member in document.items()}
        return tuple(map(self.kind.build, document))


PLAIN = Plain()
MAPPING = Record(
    PixelMapping, coefficients=Array("axis x_power y_power", "1", "Of the polynomial between pixel grids")
)
BEAM = Either(
    Record(
        GaussianBeam,
        covariance=Array("row column", "pixel2", "Of the Gaussian beam, in the order x, y"),
        peak=PLAIN,
    ),
    Record(
        ImageBeam,
        samples=Array("sample_y sample_x", "1", "The beam, with the source at the middle"),
        spacing=PLAIN,
    ),
)
BAND = Record(
    Band,
    name=PLAIN,
    image=Array("y x", LEVEL, "The map; NaN where a pixel is not usable"),
    error=Array("y x", LEVEL, "Standard deviation of each pixel"),
    beam=BEAM,
    from_reference=MAPPING,
    to_reference=MAPPING,
    wcs=PLAIN,
    pixel_size=PLAIN,
    solid_angle=PLAIN,
    flux_unit=PLAIN,
    transfer=Record(
        Transfer,
        k=Array("frequency", "pixel-1", "Of the map-maker's filter, in cycles"),
        transmission=Array("frequency", "1", "The filter's factor on a wave"),
    ),
    jackknife=Array("y x", LEVEL, "A map of the noise alone"),
    optics=Record(
        Optics,
        stated_core=Array("row column", "pixel2", "Covariance of the stated beam's core, in the order x, y"),
        found=Array("parameter", "1", "Width, plus, cross, wings, x and y, as found before the run"),
        sd=Array("parameter", "1", "Prior standard deviation of each; zero where it is not sampled"),
        lobe_reach=PLAIN,
        keeps_sum=PLAIN,
        x=Array("peak", "pixel", "Column of each peak that shows the beam"),
        y=Array("peak", "pixel", "Its row"),
        flux=Array("peak", "1", "Its flux, in the unit of the fluxes"),
        is_point=Array("peak", "1", "Whether it was taken for one point source"),
    ),
    flaws=Array("y x", "1", "Why a pixel was left out: 1 a glitch, 2 clipped, 3 a negative source"),
)
DOMAIN = Record(
    Domain,
    mask=Array("y x", "1", "Where sources may lie, on the reference grid widened by `border`"),
    border=PLAIN,
)
SOURCES = Record(
    SourcePrior,
    min_flux=PLAIN,
    slope=PLAIN,
    penalty=PLAIN,
    color_mean=Array("color", "1", "Prior mean of ln(flux / reference flux)"),
    color_covariance=Array("color other_color", "1", "Prior covariance of ln(flux / reference flux)"),
    breaks=PLAIN,
    later_slopes=PLAIN,
    confusion_flux=PLAIN,
    tapers_correlations=PLAIN,
    band_weights=Array("band", "1", "A source's brightness is the greatest of its fluxes times these"),
)
FOURIER = Record(
    FourierPrior,
    order=PLAIN,
    rms=PLAIN,
    index=PLAIN,
    colors=Array("band", "1", "Factor on the diffuse field in each band"),
)
TEMPLATE = Record(
    Template,
    label=PLAIN,
    images=Each(Array("y_{name} x_{name}", "1", "The template on this band's pixels, at an amplitude of 1")),
    unit=PLAIN,
    prior_mean=PLAIN,
    prior_sd=PLAIN,
    shape=PLAIN,
    factors=PLAIN,
)
KNOWN = Record(
    KnownSources,
    names=PLAIN,
    x=Array("known", "pixel", "Listed column in the reference map"),
    y=Array("known", "pixel", "Listed row in the reference map"),
    position_sd=Array("known", "pixel", "Error of that position, along each axis"),
    log_flux_mean=Array("known", "1", "Prior mean of ln(reference flux); NaN where it is inferred"),
    log_flux_sd=Array("known", "1", "Prior standard deviation of ln(reference flux)"),
    complete=PLAIN,
    follows_listing=PLAIN,
)
FIELDS = Record(
    FieldPrior,
    lattice=Record(Lattice, shape=PLAIN, spacing=PLAIN, origin=PLAIN, fineness=PLAIN),
    flux_noise=Array("band", "1", "A lone source's rough flux error in each band, in the unit of the fluxes"),
    faint=PLAIN,
    cloud_colors=Array("band", "1", "Centre of the prior on the cloud's level in each band"),
    fixed_colors=PLAIN,
    correlated=PLAIN,
    rescaled=PLAIN,
)
PROBLEM = Record(
    Problem,
    bands=Each(BAND),
    domain=DOMAIN,
    sources=SOURCES,
    fourier=FOURIER,
    templates=Each(TEMPLATE),
    background_sd=PLAIN,
    known=KNOWN,
    inferred=Each(PLAIN),
    fields=FIELDS,
    resolved=Record(
        ResolvedPrior,
        domain=DOMAIN,
        sizes=Array("edge", "pixel", "FWHM at the edges of the bins in which resolved sources are counted"),
        counts=Array("size", "1", "Mean of the prior on their mean number in each bin"),
        floors=Array("edge", "1", "Least brightness at each of those sizes, in the unit of the fluxes"),
    ),
    labels=Record(
        Labels,
        wavelengths=Array("band", "um", "Of each band; NaN where it is not known"),
        known_table=Array("byte", "1", "The list of known sources with all its columns, as ECSV in UTF-8"),
    ),
    shapes=Each(
        Record(
            TemplateShape,
            name=PLAIN,
            radii=Array("radius", "1", "Over the profile's size"),
            heights=Array("radius", "1", "The profile at each of those"),
            stated=Array(
                "parameter", "1", "Prior mean of x, y, ln size, plus and cross, in reference pixels"
            ),
            sd=Array("parameter", "1", "Prior standard deviation of each; zero where it is fixed"),
        )
    ),
    lens=Record(
        Lens,
        einstein_radii=Array("radius", "arcsec", "Of the tabulated lenses; NaN for deflection maps"),
        profiles=PLAIN,
        cells=Array("y x", "1", "On the domain's grid: pixels that are lensed alike share one"),
        crowding=Array("lens cell node", "1", "Density of sources over its mean, by octave of brightness"),
        faintest=PLAIN,
        light=Array(
            "lens moment cell",
            "1",
            "Change in the faint light and in its redness, over the density of sources",
        ),
    ),
)
