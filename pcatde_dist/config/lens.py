"""The [lens] section, which a mock's lens shares. None stands for a value that the config leaves out."""

from typing import Annotated, Literal, Self

from astropy import units as u
from pydantic import Field, model_validator

from pcatde_dist.config.fields import Distance, Length, Number, Section
from pcatde_dist.config.planes import Planes
from pcatde_dist.config.position import Position

USUAL_REDSHIFT = 0.4  # of a massive cluster
WIDEST_LENS = 3 * u.arcmin  # three times the widest Einstein radius that is known


class LensSettings(Section):
    center: Position | None = None
    redshift: Number | None = Field(None, ge=0.01, le=1.9)
    profile: Literal["isothermal", "nfw"] | None = None
    einstein_radius: Distance | None = None  # for sources at a redshift of 2; zero for no lens
    scale_radius: Length | None = None

    deflections: Annotated[Planes, Field(min_length=2, max_length=2)] | None = None  # along x and y
    deflection_unit: Literal["arcsec", "pix"] | None = None
    source_redshift: Number | None = Field(None, le=20)  # that the maps are for

    galaxy_ratio: Number | None = Field(None, ge=1e-4, le=1e2)  # flux in the first band over that at 250 um

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        for key in ("center", "profile", "einstein_radius", "scale_radius"):
            if self.deflections and getattr(self, key) is not None:
                raise ValueError(f"give either deflections or {key}")
        for key in ("deflection_unit", "source_redshift"):
            if not self.deflections and getattr(self, key) is not None:
                raise ValueError(f"{key} goes with deflections")
        if self.deflections and self.redshift is None:
            raise ValueError("deflections need the redshift of the lens")
        if self.source_redshift is not None and self.source_redshift < (self.redshift or 0) + 0.1:
            raise ValueError("source_redshift must be at least 0.1 over redshift")
        if self.scale_radius is not None and self.profile == "isothermal":
            raise ValueError('scale_radius is that of profile = "nfw"')
        return self

    @property
    def is_off(self) -> bool:
        return self.einstein_radius is not None and self.einstein_radius.value == 0
