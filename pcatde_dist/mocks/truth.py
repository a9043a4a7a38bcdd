"""What went into a mock."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog


class Galaxies(NamedTuple):
    """Each image of a lensed galaxy is one of them."""

    catalog: Catalog
    redshift: Floats  # NaN for a source that was listed or added
    magnification: Floats

    @classmethod
    def unlensed(cls, catalog: Catalog, redshift: Floats | float = np.nan) -> "Galaxies":
        return cls(catalog, np.full(len(catalog.x), redshift), np.ones(len(catalog.x)))

    @classmethod
    def joined(cls, parts: Sequence["Galaxies"]) -> "Galaxies":
        catalogs, *others = zip(*parts, strict=True)
        return cls(Catalog.joined(catalogs), *map(np.concatenate, others))

    def take(self, which: Any) -> "Galaxies":
        return Galaxies(self.catalog.take(which), self.redshift[which], self.magnification[which])


class Cluster(NamedTuple):
    """The first two are by band, for the bands in which it shines."""

    templates: dict[str, Floats]  # through the beam
    amplitudes: dict[str, float]  # in the band's level unit
    y: float | None = None
    temperature: float | None = None  # keV


class Truth(NamedTuple):
    """A map is the sum of its components, its offset and noise."""

    galaxies: Galaxies  # with those beyond the frame
    cluster: Cluster
    components: dict[str, list[Floats]]  # "galaxies", "cirrus" and "cluster": one map a band
    offsets: list[float]  # what gives each map a mean of zero

    @property
    def catalog(self) -> Catalog:
        return self.galaxies.catalog
