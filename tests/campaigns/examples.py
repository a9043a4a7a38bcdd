"""Small campaigns, and campaigns whose pooled results are known."""

import numpy as np
from astropy.io import fits

from pcatde_dist.mocks.catalogs import catalog_table
from pcatde_dist.mocks.truth import Galaxies
from pcatde_dist.store.campaign import CampaignFolder, Entry, Manifest
from tests.analysis.examples import header

QUICK = {"chains": 2, "burn_in": 0, "draws": 12}
PRIORS = {"min_flux": "5 mJy", "slope": 3, "parsimony": 1.5, "margin": "0 arcsec", "confusion": False}
MOCKS = {
    "mock": {"realizations": 2, "bands": "PSW", "size": "1 arcmin", "galaxies": {"min_flux": "3 mJy"}},
    "sources": PRIORS,
    "fourier": {"order": 0},
    "model": {"ideal": True},
    "run": QUICK,
}
HALO = {"name": "sz", "profile": "gaussian", "size": "30 arcsec"}


def write_map(path, seed=0, side=24):
    """Of noise, centred on RA 150, Dec 60."""
    cards = fits.Header.fromstring(header((side, side), 6))
    cards.update(BUNIT="mJy/beam", BMAJ=18 / 3600, BMIN=18 / 3600)
    fits.writeto(path, np.random.default_rng(seed).normal(size=(side, side)), cards, overwrite=True)
    return str(path)


def field_config(**more):
    bands = [{"name": "PSW", "error": "1 mJy/beam"} | more.pop("band", {})]
    return {
        "bands": bands,
        "sources": PRIORS,
        "fourier": {"order": 0},
        "model": {"ideal": True},
        "run": QUICK,
    } | more


def lay_out(path, **kinds):
    """A campaign of one case, with these members and no stores."""
    folder = CampaignFolder(path)
    entries = [
        Entry(name, "", {}, kind, None if kind == "real" else number, "")
        for number, (name, kind) in enumerate(kinds.items())
    ]
    with folder.held():
        folder.write_manifest(Manifest({}, str(path), entries))
    return folder


def write_truth(folder, name, problem, catalog, **amplitudes):
    with folder.held():
        folder.write_known(name, catalog_table(problem.bands, Galaxies.unlensed(catalog)), amplitudes, [])
