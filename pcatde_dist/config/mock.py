"""The [mock] section: a simulated sky, and how it is observed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from astropy import units as u
from pydantic import BeforeValidator, Field, field_validator, model_validator

from pcatde_dist.config.added import TargetSettings
from pcatde_dist.config.fields import (
    AS_TEXT,
    Angle,
    Integer,
    Level,
    Number,
    Offset,
    Rotation,
    Section,
    SolidAngle,
    as_list,
    quantity,
    suggestion,
)
from pcatde_dist.config.lens import LensSettings
from pcatde_dist.config.planes import File
from pcatde_dist.config.position import Position
from pcatde_dist.config.sz import PlannedMeasurement, Temperature
from pcatde_dist.config.templates import EVERY_BAND
from pcatde_dist.config.units import FLUXES, LEVELS, is_one_of, parse_unit

MAX_REALIZATIONS = 10_000


class ClusterPreset(NamedTuple):
    r500: float  # arcmin
    amplitudes: dict[str, float]  # MJy/sr
    redshift: float


# From Table 1 of Feder et al. 2023. Through the 500 um beam, these radii give its FWHM: 3.6, 2.5, 2.1 arcmin.
CLUSTER_PRESETS = {
    "Abell 1835": ClusterPreset(8.352, {"PMW": 0.012, "PLW": 0.068}, 0.25),
    "RX J1347.5-1145": ClusterPreset(5.227, {"PMW": 0.033, "PLW": 0.130}, 0.45),
    "MACS J0025": ClusterPreset(4.093, {"PMW": 0.010, "PLW": 0.055}, 0.59),
}
_SHORT_NAMES = {"A1835": "Abell 1835", "RX J1347": "RX J1347.5-1145"}

Component = Literal["galaxies", "cirrus", "noise"]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
_Density = Annotated[u.Quantity, quantity((u.mJy,), "0.1 mJy"), AS_TEXT]
_Brightness = Annotated[u.Quantity, quantity(LEVELS, "0.13 MJy/sr", "any"), AS_TEXT]
_Temperature = Annotated[u.Quantity, quantity((u.K,), "20 K"), AS_TEXT]


class GalaxyColor(Section):
    ratio: Number = Field(ge=1e-6, le=1e6)  # to the flux at 250 um
    dex: Number = Field(0, ge=0, le=1)


class GalaxySettings(Section):
    counts: Literal["bethermin2012", "glenn2010", "none"] | None = (
        None  # the first, unless there is a catalog
    )
    min_flux: _Density = Field(default_factory=lambda: 0.1 * u.mJy)
    max_flux: _Density = Field(default_factory=lambda: 1000 * u.mJy)
    colors: dict[str, GalaxyColor] = Field(default_factory=dict)
    catalog: File | None = None
    population: File | None = None  # galaxies to draw from, in place of the counts
    population_area: SolidAngle | None = None  # that they fill
    flux_unit: str | None = None  # of those tables' columns that state none
    clustering: Angle | None = None  # the separation at which their correlation is 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1e-3 * u.mJy <= self.min_flux < self.max_flux <= 1e3 * u.Jy:
            raise ValueError("min_flux must be under max_flux, and both between 1 uJy and 1000 Jy")
        if self.flux_unit is not None and not is_one_of(parse_unit(self.flux_unit), FLUXES):
            raise ValueError(f"flux_unit {self.flux_unit!r} is not like mJy, Jy or adu")
        if self.population and (self.counts or self.colors):
            raise ValueError("population takes the place of counts and colors; remove one of them")
        if self.clustering is not None and self.clustering > 1 * u.arcmin:
            raise ValueError("clustering must be at most 1 arcmin")
        return self


class CirrusSettings(Section):
    level: Number = Field(0, ge=0, le=1e4)  # times the mean of the clean sky
    index: Number = Field(-2.6, ge=-3.5, le=0)
    temperature: _Temperature = Field(default_factory=lambda: 20 * u.K)
    beta: Number = Field(1.5, ge=0, le=4)
    colors: dict[str, Annotated[Number, Field(ge=-1e6, le=1e6)]] = Field(default_factory=dict)
    filaments: Number = Field(0, ge=0, le=1e6)  # their typical crest, in mJy/beam at 250 um
    filament_width: Angle = Field(default_factory=lambda: 30 * u.arcsec)  # FWHM, before the beam
    filament_temperature: _Temperature = Field(default_factory=lambda: 14 * u.K)

    @field_validator("temperature", "filament_temperature")
    @classmethod
    def _check_temperature(cls, given: u.Quantity) -> u.Quantity:
        if not 3 * u.K <= given <= 2000 * u.K:
            raise ValueError("must be between 3 K and 2000 K")
        return given


class CorrelationSettings(Section):
    """Shares of the noise's variance. The rest is white."""

    smooth: Number = Field(0, ge=0, le=1)  # with the beam's spectrum, as an interferometer's
    stripes: Number = Field(0, ge=0, le=1)
    angle: Rotation = Field(default_factory=lambda: 0 * u.deg)  # of the stripes, from the x axis

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.smooth + self.stripes > 1:
            raise ValueError("smooth and stripes are shares of the variance, and together at most 1")
        return self


class FaultSettings(Section):
    """What the maps have, and the config that is written for them does not say."""

    beam_width: Number = Field(1, ge=0.5, le=2)  # over the stated one
    beam_axis_ratio: Number = Field(1, ge=0.3, le=1)
    beam_angle: Rotation = Field(default_factory=lambda: 0 * u.deg)  # of the major axis, from the x axis
    beam_wings: Number = Field(0, ge=0, le=2)
    offsets: dict[str, Offset] = Field(default_factory=dict)  # by band
    glitches: Number = Field(0, ge=0, le=0.1)  # the share of the pixels
    negative_sources: Integer = Field(0, ge=0, le=1000)  # in each band
    strength: Number = Field(40, gt=0, le=1e6)  # the peaks of those two, over the pixel's error
    clip: Level | None = None  # over the map's mean


class ClusterSettings(Section):
    preset: str | None = None
    size: Angle | None = None  # R500 along the major axis
    amplitudes: dict[str, _Brightness] = Field(default_factory=dict)
    center: Position | None = None  # the middle of the map
    axis_ratio: Number | None = Field(None, ge=0.01, le=1)
    angle: Rotation | None = None
    peak: Literal["after_beam", "before_beam"] | None = None  # where the shape is 1
    fit: bool = True  # whether the fit is given the true shape as a template
    redshift: Number | None = Field(None, ge=0.01, le=1.9)  # the preset's

    temperature: Temperature | None = None  # with which the amplitudes follow the SZ spectrum
    y: Number | None = Field(None, gt=0, le=1)  # at the centre
    measurements: Annotated[tuple[PlannedMeasurement, ...], BeforeValidator(as_list)] = ()

    members: Number = Field(0, ge=0, le=1e4)  # the mean number of its own dusty galaxies
    member_flux: _Density = Field(default_factory=lambda: 3 * u.mJy)  # their median, at 250 um

    @field_validator("preset")
    @classmethod
    def _find_preset(cls, given: str | None) -> str | None:
        if given is None:
            return None
        for spelling, name in ({name: name for name in CLUSTER_PRESETS} | _SHORT_NAMES).items():
            if re.sub(r"[\W_]", "", spelling).lower() == re.sub(r"[\W_]", "", given).lower():
                return name
        raise ValueError(f"unknown cluster {given!r}; {suggestion(given, CLUSTER_PRESETS)}")

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if self.preset is None and (self.size is None or not (self.amplitudes or self.y)):
            raise ValueError("give a preset, or size and amplitudes, or size, y and temperature")
        if self.temperature is None and (self.y or self.measurements):
            raise ValueError("y and measurements need a temperature")
        if self.temperature is not None and (self.amplitudes or self.peak == "after_beam"):
            raise ValueError("temperature sets the amplitudes, before the beam; remove amplitudes and peak")
        return self

    @property
    def own_redshift(self) -> float | None:
        return self.redshift or (CLUSTER_PRESETS[self.preset].redshift if self.preset else None)


class MockSettings(Section):
    realizations: Integer = Field(1, ge=1, le=MAX_REALIZATIONS)
    seed: Seed = 1
    seeds: dict[Component, Seed] = Field(default_factory=dict)  # in place of `seed`
    hold: Annotated[tuple[Component, ...], BeforeValidator(as_list)] = ()  # the same in every realization

    # The grids, where there are no [[bands]] to take them from.
    bands: Annotated[tuple[Literal["PSW", "PMW", "PLW"], ...], BeforeValidator(as_list)] | None = None
    size: Annotated[tuple[Angle, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)] | None = (
        None
    )
    center: Position | None = None

    noise: dict[str, Level] = Field(default_factory=dict)  # by band
    correlated_noise: CorrelationSettings = Field(default_factory=CorrelationSettings)
    transfer: File | None = None  # a filter for the grids that are not from [[bands]]
    real_beams: bool = False  # SPIRE's own in place of Gaussians, for those grids
    position_angle: Rotation = Field(default_factory=lambda: 0 * u.deg)  # of the spacecraft, for those beams
    faults: FaultSettings = Field(default_factory=FaultSettings)
    galaxies: GalaxySettings = Field(default_factory=GalaxySettings)
    targets: Annotated[tuple[TargetSettings, ...], BeforeValidator(as_list)] = ()
    cirrus: CirrusSettings = Field(default_factory=CirrusSettings)
    cluster: ClusterSettings | None = None
    lens: LensSettings | None = None  # by default at the cluster's center and redshift

    @field_validator("noise", mode="before")
    @classmethod
    def _spread_one_level(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        return {EVERY_BAND: quantity(LEVELS, "1 mJy/beam").func(given)}  # type: ignore[call-arg]

    @model_validator(mode="after")
    def _check_grids(self) -> Self:
        if self.bands is not None and not 0 < len(self.bands) == len(set(self.bands)):
            raise ValueError("bands must name at least one band, and each once")
        if self.center is not None and self.center.frame == "pix":
            raise ValueError("center must be a place on the sky")
        return self
