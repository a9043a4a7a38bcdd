"""One list of sources, saved in many ways, is one list."""

import gzip
import io

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.wcs import Sip

import pcatde_dist
from pcatde_dist.errors import InputError
from tests.maps.skies import PIXEL, array_band, make_wcs, prepare

WCS = make_wcs(center=(150.1, -0.01))  # where a declination begins with -00
BAND = array_band(wcs=WCS)
X, Y = [5.5, 20.0], [7.25, 11.0]
SKY = WCS.pixel_to_world(X, Y)


def known_from(path, **keys):
    return prepare(BAND, known={"table": path, **keys}).problem.known


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "csv"])
def test_a_table_of_known_sources_reads_the_same_in_any_format(tmp_path, suffix):
    places = WCS.pixel_to_world([5.5, 20, 9000], [7.25, 11, 3])
    table = Table({"ID": ["007", "1e3", "9"], "RA": places.ra.deg, "Dec": places.dec.deg})
    table["position_error"] = np.ma.array([3.0, 0, 1], mask=[0, 1, 0])
    table["prior_flux"], table["prior_flux_err"] = (
        np.ma.array([v, 1, 1], mask=[0, 1, 0]) for v in (0.02, 0.005)
    )
    table["prior_flux"].unit = table["prior_flux_err"].unit = u.Jy
    table.write(path := tmp_path / f"list.{suffix}", format="votable" if suffix == "vot" else None)
    known = known_from(path, position_error="0.25 pix", flux_unit="Jy")
    assert known.names == ("007", "1e3")
    np.testing.assert_allclose(
        [known.x, known.y, known.position_sd], [[5.5, 20], [7.25, 11], [0.5, 0.25]], atol=1e-5
    )
    mean = np.exp(known.log_flux_mean + known.log_flux_sd**2 / 2)
    np.testing.assert_allclose(
        [mean, mean * np.sqrt(np.expm1(known.log_flux_sd**2))], [[20, np.nan], [5, np.nan]]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x,y\na,1,2\na,3,4", "'a' stands in more than one row"),
        ("id,x,y\na,1,2\n,3,4", "row 2 has no identifier"),
        ("x,y\n1000,2000", "0 of its sources"),
        ("u,v\n1,2", "needs the columns"),
        ("x,y,prior_flux\n1,2,3", "has no unit"),
        ("id,x,y\na,1,2\nb,5,5\nc,1,2", "2 rows share a position with another, such as 'a' and 'c'"),
        ("x,y,postion_error\n1,2,3", "'postion_error' looks like position_error"),
        ("x,y,prior_flux_PSW\n1,2,3", "'prior_flux_PSW' looks like prior_flux"),
        ("x,y,prior_flux (mJy)\n1,2,3", "needs the column prior_flux_err"),
        ("x,y,RA,Dce\n1,2,150.1,0", "has only RA"),
        ("x,y,X\n1,2,3", "two columns are called"),
        ("ra_1,dec_1,ra_2,dec_2\n150.1,0,150.1,0", r"several positions \(ra_1, ra_2\)"),
        ("ra,dec,ra_err,dec_err\n150.1,0,1,1", "ra_err states no unit"),
        ("ra,dec\n10:00:24,0\n150.1,0", "ra is sexagesimal, but row 2"),
        ("ra,dec\n150:06:00,0:00:00", "ra has no angle in row 1"),
        ("ra,dec\n10:00:24,0:61:61", "dec has no angle in row 1"),
        ("id,x,y\na,1,5,2,5", "line 2 has 5 cells, where the header has 3"),
        ('id,x,y\n"a,1,2\nb,3,4', "line 2 has a quotation mark"),
        ('x,y,position_error\n1,2,"1,250"', "may mark decimals or thousands"),
        ("x,y\n1,2\n#REF!,3", "row 2 has '#REF!'"),
        ("x,y\n1,2\nTotal,3", "row 2 has 'Total'"),
        ("RAh,RAm,RAs,DE-,DEd,DEm,DEs\nhours,min,secnd,,deg,,\n10,0,24,+,0,0,0", "RAs is in secnd"),
        ("x,y\n", "0 of its sources"),
        ("PK\x03\x04", "a workbook"),
        ("x,y,position_error\n1,2,-3", "negative in row 1"),
    ],
)
def test_a_bad_table_of_known_sources_is_refused(tmp_path, text, cause):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        known_from(path)


def spelt(pattern):
    """A line in braces is repeated for each source."""
    fields = {
        "x": X,
        "y": Y,
        "X": np.add(X, 1),
        "Y": np.add(Y, 1),
        "n": [1, 2],
        "ra": SKY.ra.deg.round(7),
        "dec": SKY.dec.deg.round(7),
        "ra_comma": [f"{ra:.7f}".replace(".", ",") for ra in SKY.ra.deg],
        "dec_comma": [f"{dec:.7f}".replace(".", ",") for dec in SKY.dec.deg],
        "hours": SKY.ra.hour,
        "l": SKY.galactic.l.deg,
        "b": SKY.galactic.b.deg,
        "ra50": SKY.fk4.ra.deg,
        "dec50": SKY.fk4.dec.deg,
        "hms": SKY.ra.to_string("hour", sep=":"),
        "dms": SKY.dec.to_string(sep=":", pad=True),
        "lettered": [each.replace(" ", ",") for each in SKY.to_string("hmsdms")],
        "h_m_s": SKY.ra.to_string("hour", sep=" ", precision=4, pad=True),
        "d_m_s": SKY.dec.to_string(sep=" ", precision=3, pad=True, alwayssign=True),
    }
    rows = [{key: values[row] for key, values in fields.items()} for row in range(2)]
    lines = ([line.format(**row) for row in rows] if "{" in line else [line] for line in pattern.split("\n"))
    return "\n".join(line for each in lines for line in each) + "\n"


TEXTS = {  # with the identifier of source N, and the error of its position in arcsec
    "spreadsheet": (
        "\ufeffMy sources, RA, 24 um\r\n,,\r\nID, R.A. (deg),Dec. (J2000),\r\ns{n},{ra},{dec},\r\n,,", "sN", 0
    ),
    "decimal commas": (
        "sep=;\nSource ID;RA;Dec;Position Error\nA,{n};{ra_comma};{dec_comma};1,5", "A,N", 1.5
    ),
    "quoted": ('name\tra\tdec\tpos_err_mas\n"a ""b"" {n}"\t"{ra_comma}"\t"{dec_comma}"\t2000', 'a "b" N', 2),
    "a row of units": ("id,ra,dec,e_pos\n,h,deg,arcmin\n00{n},{hours},{dec},0.05", "00N", 3),
    "a row of dashes": ("id,ra,dec\n,-,-\ns{n},{ra},{dec}", "sN", 0),
    "letters in angles": ("id,ra,dec\ns{n},{lettered}", "sN", 0),
    "those and number signs": ("id,ra,dec\n#{n},{lettered}", "#N", 0),
    "number signs": ("id,ra,dec\n# checked on 3 May\n#{n},{ra},{dec}", "#N", 0),
    "struck out": ("id,ra,dec\n#s7,150.1,0\ns{n},{ra},{dec}", "sN", 0),
    "header in a remark": ("# ra and dec of the sources\n# id ra dec\ns{n}   {hms}\t{dms}", "sN", 0),
    "another image's pixels": ("x,y,RAJ2000,DEJ2000,x_err,y_err\n3,{n},{ra},{dec},9,9", "N", 0),
    "prefixes": ("mips_id,x,y,RA_MIPS,DEC_MIPS\nm{n},3,{n},{ra},{dec}", "mN", 0),
    "galactic": ("| GLON | GLAT |\n|---|---|\n| {l} | {b} |", "N", 0),
    "B1950": ("RA1950 DE1950\n{ra50} {dec50}", "N", 0),
    "pixels from 1": ("NUMBER,X_IMAGE,Y_IMAGE\n7{n},{X},{Y}", "7N", 0),
    "VizieR": (
        '#RESOURCE=yCat_8065\n#Column\tRAJ2000\t(A11)\n\nName\tRAJ2000\tDEJ2000\te_RAJ2000\te_DEJ2000\n'
        ' \t"h:m:s"\t"d:m:s"\ts\tarcsec\n----\t---\t---\t---\t---\nJ {n}\t{h_m_s}\t{d_m_s}\t0.1\t1.5\n',
        "J N",
        1.5,
    ),
    "SExtractor": (
        "#   1 NUMBER   Running object number\n"
        "#   2 X_IMAGE  Position [pixel]\n#   3 Y_IMAGE  Position [pixel]\n"
        "#   4 ALPHA_J2000  RA [deg]\n#   5 DELTA_J2000  Dec [deg]\n#   6 ERRA_WORLD  Error [deg]\n"
        "   4{n}  3.0 {n}.0 {ra} {dec} 0.0005",
        "4N",
        1.8,
    ),
    "IRSA": (
        "\\fixlen = T\n\\ a remark\n|designation|          ra|         dec| sigra|sigdec|\n"
        "|       char|      double|      double|double|double|\n"
        "      J10+0{n} {ra:12.7f} {dec:12.7f}    1.0    7.0 ",
        "J10+0N",
        5,
    ),
    "a journal's": (
        "Title: Sources\n" + "=" * 80 + "\nByte-by-byte Description of file: table1.txt\n" + "-" * 80
        + "\n   Bytes Format Units  Label  Explanations\n" + "-" * 80
        + "\n   1-  2 A2  ---    ID   Name\n   4-  5 I2  h      RAh  Hour\n   7-  8 I2  min    RAm  Minute"
        "\n  10- 16 F7.4 s     RAs  Second\n      18 A1  ---    DE-  Sign\n  19- 20 I2  deg    DEd  Degree"
        "\n  22- 23 I2  arcmin DEm  Minute\n  25- 30 F6.3 arcsec DEs Second\n" + "-" * 80
        + "\ns{n} {h_m_s} {d_m_s}",
        "sN",
        0,
    ),
}  # fmt: skip


def assert_is_the_list(known, name, error):
    assert known.names == (name.replace("N", "1"), name.replace("N", "2"))
    np.testing.assert_allclose([known.x, known.y], [X, Y], atol=1e-3)
    np.testing.assert_allclose(known.position_sd, max(error / PIXEL, 0.009), rtol=1e-5)


@pytest.mark.parametrize("form", TEXTS)
def test_every_text_gives_the_same_list(tmp_path, form):
    pattern, name, error = TEXTS[form]
    content = spelt(pattern).encode()
    for path, packed in (
        (tmp_path / "list.txt", content),
        (tmp_path / "list.csv.gz", gzip.compress(content)),
    ):
        path.write_bytes(packed)
        assert_is_the_list(known_from(path), name, error)


def test_tables_in_memory_and_with_sky_coordinates(tmp_path):
    table = QTable({"Source": ["s1", "s2"], "place": SKY.galactic, "position_error": [2, 2] * u.arcsec})
    table.write(tmp_path / "list.ecsv"), table.write(tmp_path / "list.fits")
    for given in (table, tmp_path / "list.ecsv", tmp_path / "list.fits"):
        assert_is_the_list(known_from(given), "sN", 2)
    assert_is_the_list(known_from(SKY), "N", 0)
    (config,) = pcatde_dist.mock(
        {"bands": [BAND | {"name": "PSW"}], "known": {"table": table}}, tmp_path / "mock"
    )
    assert_is_the_list(pcatde_dist.check(config).problem.known, "sN", 2)


@pytest.mark.filterwarnings("ignore:.*Implicitly generating an ID")
def test_a_votable_names_its_identifier(tmp_path):
    table = Table({"recno": [8, 9], "2MASS": ["a1", "a2"], "_RAJ2000": SKY.ra, "_DEJ2000": SKY.dec})
    table["2MASS"].meta["ucd"] = "meta.id;meta.main"
    table.write(tmp_path / "list.votable", format="votable")
    assert_is_the_list(known_from(tmp_path / "list.votable"), "aN", 0)


def test_the_one_table_with_positions_is_taken_from_a_file(tmp_path):
    hdus = [fits.PrimaryHDU(), fits.BinTableHDU(Table({"Field Header Card": ["SIMPLE"]}), name="LDAC_IMHEAD")]
    hdus.append(fits.BinTableHDU(Table({"NUMBER": [1, 2], "ALPHA_J2000": SKY.ra, "DELTA_J2000": SKY.dec})))
    fits.HDUList(hdus).writeto(tmp_path / "list.cat")
    assert_is_the_list(known_from(tmp_path / "list.cat"), "N", 0)
    fits.HDUList([*hdus, hdus[-1].copy()]).writeto(file := io.BytesIO())
    (tmp_path / "list.cat").write_bytes(file.getvalue())
    with pytest.raises(InputError, match="holds 2 such tables"):
        known_from(tmp_path / "list.cat")


def test_columns_that_are_not_used_are_named():
    table = Table({"field_id": ["a", "a"], "ra": SKY.ra, "dec": SKY.dec, "f24": [1, 2]})
    notes = "\n".join(prepare(BAND, known={"table": table}).notes)
    assert "columns used: ra, dec; only carried through: field_id, f24" in notes
    assert "field_id cannot name" in notes


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_text_lists_numbers_are_carried_as_numbers_and_its_labels_as_text(tmp_path, separator, mark):
    lines = [
        "name|x|y|z|S24|gaia|tile|ambiguous|note",
        "|pix|pix||uJy||||",
        "10|5.5|7.25|0.125|1250|6917528443525529728|007|1'250|none",
        "20|20|11|NaN|-3|12|012|5|3 or 4",
    ]
    other = '"1,250"' if mark == "." else "1.250"
    text = "\n".join(lines).replace(".", mark).replace("|", separator).replace("1'250", other)
    (tmp_path / "list.csv").write_text(text)
    labels = prepare(BAND, known={"table": tmp_path / "list.csv"}).problem.labels
    carried = Table.read(labels.known_table.tobytes().decode(), format="ascii.ecsv")
    assert {name: carried[name].tolist() for name in carried.colnames} == {
        "name": ["10", "20"],
        "x": [5.5, 20],
        "y": [7.25, 11],
        "z": [0.125, None],
        "S24": [1250, -3],
        "gaia": [6917528443525529728, 12],
        "tile": ["007", "012"],
        "ambiguous": [other.strip('"'), "5"],
        "note": ["none", "3 or 4"],
    }
    assert carried["S24"].unit == u.uJy


def test_a_distortion_brings_no_distant_source_onto_the_map():
    wcs = make_wcs(axes=("RA---TAN-SIP", "DEC--TAN-SIP"))
    terms = np.array([[0, 0, 0], [0, 0, 0], [2e-3, 0, 0]])
    wcs.sip = Sip(terms, terms.T, None, None, wcs.wcs.crpix)
    y, x = np.mgrid[-600:600:7, -600:600:7].reshape(2, -1)
    places = make_wcs().pixel_to_world(x, y)
    known = prepare(array_band(wcs=wcs), known={"table": places}).problem.known
    listed = places[np.array(known.names, int) - 1]
    assert wcs.pixel_to_world(known.x, known.y).separation(listed).arcsec.max() < 0.01
