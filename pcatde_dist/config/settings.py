"""A whole configuration."""

from pydantic import Field

from pcatde_dist.config.bands import BandSettings, RegionSettings
from pcatde_dist.config.fields import Section
from pcatde_dist.config.lens import LensSettings
from pcatde_dist.config.limits import MAX_BANDS, MAX_TEMPLATES
from pcatde_dist.config.mock import MockSettings
from pcatde_dist.config.priors import FourierSettings, KnownSettings, SourceSettings
from pcatde_dist.config.run import RunSettings
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.config.templates import TemplateSettings


class ModelSettings(Section):
    ideal: bool = False


class Settings(Section):
    bands: tuple[BandSettings, ...] = Field((), max_length=MAX_BANDS)
    region: RegionSettings | None = None
    sources: SourceSettings = Field(default_factory=SourceSettings)
    fourier: FourierSettings = Field(default_factory=FourierSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    known: KnownSettings | None = None
    templates: tuple[TemplateSettings, ...] = Field((), max_length=MAX_TEMPLATES)
    lens: LensSettings | None = None
    sz: SzSettings = Field(default_factory=SzSettings)
    run: RunSettings = Field(default_factory=RunSettings)
    mock: MockSettings | None = None
