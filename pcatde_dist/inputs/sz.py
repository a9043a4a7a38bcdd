"""Which of a problem's amplitudes are a cluster's SZ signal, and the response of the band of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcatde_dist.config.fields import suggestion
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.bandpasses import Bandpass, bandpass_of
from pcatde_dist.maps.instruments import channel_from_name
from pcatde_dist.model.problem import Problem

USUAL_NAME = "sz"


class SzBand(NamedTuple):
    name: str
    template: int  # its place in the problem's
    bandpass: Bandpass


def sz_bands(settings: SzSettings, sections: Sequence[TemplateSettings], problem: Problem) -> list[SzBand]:
    section, labels, found = _section(settings, sections), [each.label for each in problem.templates], []
    if section.colors is not None:
        raise InputError(
            f"sz: the template {section.name!r} needs an amplitude in each band; remove its colors"
        )
    for b, band in enumerate(problem.bands):
        if (label := f"{section.name}_{band.name}") not in labels:
            continue
        if problem.templates[labels.index(label)].unit != "mJy/beam" or band.solid_angle is None:
            raise InputError(
                f"sz: {label} is not a surface brightness. Its map must have no unit, and the band a WCS"
            )
        wavelength = problem.labels.wavelengths[b] if problem.labels else np.nan
        if not problem.labels and (channel := channel_from_name(band.name)):  # a store of format 1
            wavelength = channel.wavelength
        if not (bandpass := bandpass_of(band.name, wavelength, settings.bandpasses)):
            raise InputError(f"sz: {band.name} has no frequency in the SZ spectrum; set it, or sz.bandpasses")
        found.append(SzBand(band.name, labels.index(label), bandpass))
    return found


def _section(settings: SzSettings, sections: Sequence[TemplateSettings]) -> TemplateSettings:
    by_name = {each.name: each for each in sections}
    if not sections:
        raise InputError("sz: there is no template; add a [[templates]] section for the cluster's shape")
    if settings.template and settings.template not in by_name:
        raise InputError(
            f"sz.template: none is called {settings.template!r}; {suggestion(settings.template, by_name)}"
        )
    named = [each for each in sections if each.name.lower() == USUAL_NAME]
    if settings.template:
        return by_name[settings.template]
    if len(chosen := named or [each for each in sections if each.is_cluster]) != 1:
        raise InputError(f"sz.template: name the cluster's template; choose from {', '.join(by_name)}")
    return chosen[0]
