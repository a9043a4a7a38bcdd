"""The mocks that the benchmarks fit."""

PAPER = {"min_flux": "3 mJy", "slope": 3.0, "parsimony": 1.5, "margin": "0 arcsec", "confusion": False}
PAPER_COLORS = {"PMW": {"ratio": 0.76, "dex": 0.15}, "PLW": {"ratio": 0.40, "dex": 0.25}}


def config(seed, bands=1, arcmin=10, noise=1, order=0, paper=True):
    """With the paper's priors, or with none given. A Fourier order brings cirrus."""
    mock = {"seed": seed, "size": f"{arcmin} arcmin", "noise": f"{noise} mJy/beam"}
    mock |= {"bands": ["PSW", "PMW", "PLW"][:bands], "cirrus": {"level": 8 if order else 0}}
    if bands == 3:
        mock["cluster"] = {"preset": "RX J1347.5-1145"}
    if not paper:
        return {"mock": mock, "model": {"ideal": True}}
    colors = {"colors": PAPER_COLORS, "color_correlation": 0} if bands == 3 else {}
    fourier = {"order": order} | ({"rms": "8 mJy/beam", "index": -2.6} if order else {})
    return {"mock": mock, "sources": PAPER | colors, "fourier": fourier, "model": {"ideal": True}}
