"""A WCS as one FITS header, so that it passes through settings, stores and mocks whole.

FITS keeps distortion tables in extensions of their own. Here they are packed into one long card.
"""

import base64
import io
import zlib
from typing import Any

from astropy.io import fits

TABLES_CARD = "WCSTABLE"
TABLES = ("cpdis1", "cpdis2", "det2im1", "det2im2")  # astropy's names
TABLE_EXTENSIONS = ("WCSDVARR", "D2IMARR")


def to_header(wcs: Any) -> fits.Header:
    header = wcs.to_header(relax=True)
    if any(getattr(wcs, name) is not None for name in TABLES):
        hdus = wcs.to_fits(relax=True)
        for key in set(header):
            hdus[0].header.remove(key, ignore_missing=True, remove_all=True)
        hdus.writeto(file := io.BytesIO())
        header[TABLES_CARD] = base64.b64encode(zlib.compress(file.getvalue())).decode()
    return header


def as_header(given: Any) -> Any:
    """Users may give a WCS wherever a header is wanted. Anything else comes back as it is."""
    return to_header(given) if hasattr(given, "to_header") else given


def unpack_tables(header: fits.Header) -> fits.HDUList | None:
    """Gives the extensions, and puts the cards that name them in place of the packed one."""
    if TABLES_CARD not in header:
        return None
    hdus = fits.HDUList.fromstring(zlib.decompress(base64.b64decode(header.pop(TABLES_CARD))))
    header.extend(hdus[0].header)
    return hdus
