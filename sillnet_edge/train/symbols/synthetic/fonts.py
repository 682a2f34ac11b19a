"""The typefaces and icon fonts that generated symbols are drawn with."""

import json
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from sillnet_edge.errors import InputError

DEBIAN_PACKAGES = (
    "fonts-roadgeek fonts-liberation fonts-dejavu-core fonts-urw-base35 fonts-wqy-microhei "
    "fonts-cabin fonts-comfortaa fonts-dancingscript fonts-kaushanscript fonts-league-spartan "
    "fonts-leckerli-one fonts-lobster fonts-play fonts-roboto-slab"
)
_SIGN_FACES = (
    "RG2014B RG2014C RG2014D RG2014E RG2014EM LiberationSans-Bold LiberationSans-Regular "
    "LiberationSansNarrow-Bold DejaVuSans-Bold NimbusSans-Bold NimbusSansNarrow-Bold "
    "NimbusSansNarrow-Regular Cabin-SemiBold LeagueSpartan-SemiBold URWGothic-Demi"
)
_DISPLAY_FACES = (
    "LiberationSerif-Bold LiberationSerif-BoldItalic LiberationSans-BoldItalic DejaVuSerif-Bold "
    "DejaVuSansMono-Bold lobster Cabin-BoldItalic DancingScript-Bold LeagueSpartan-Black "
    "Comfortaa-Bold KaushanScript-Regular C059-Roman C059-BdIta P052-Bold URWBookman-Demi "
    "URWGothic-Book Z003-MediumItalic RobotoSlab-Bold Play-Bold LeckerliOne-Regular"
)
_PRIVATE_USE = 0xE000  # below this an icon font holds ordinary letters
_HAN_FACE = "wqy-microhei"
_ICON_SETS = ("materialdesignicons6-webfont", "fontawesome6-solid-webfont")


@dataclass(frozen=True)
class Fonts:
    sign: list[str]
    display: list[str]
    han: str
    icons: list[tuple[str, str]]  # font file, character


def find_fonts(folder: Path) -> Fonts:
    installed = {path.stem: str(path) for path in sorted(folder.rglob("*.[ot]t[fc]"))}

    def locate(names: str) -> list[str]:
        if missing := [name for name in names.split() if name not in installed]:
            raise InputError(
                f"font {missing[0]} is not under {folder}: apt-get install {DEBIAN_PACKAGES}"
            )
        return [installed[name] for name in names.split()]

    return Fonts(locate(_SIGN_FACES), locate(_DISPLAY_FACES), locate(_HAN_FACE)[0], _icons())


def _icons() -> list[tuple[str, str]]:
    # Importing qtawesome would need Qt; only its font files are wanted.
    folder = Path(str(distribution("qtawesome").locate_file("qtawesome/fonts")))

    def charmap(name: str) -> dict[str, str]:
        codes: dict[str, str] = json.loads(max(folder.glob(f"{name}-charmap*.json")).read_text())
        return codes

    # Real brands stand for the classes that users bring, so the base never sees one.
    brands = {name.split("-")[0] for name in charmap("fontawesome6-brands-webfont")}
    brands -= {"square", "web", "font", "hand", "bus", "car", "line", "product", "the"}
    icons = []
    for name in _ICON_SETS:
        font = str(max(folder.glob(f"{name}-*.ttf")))
        wanted = {
            code
            for label, code in charmap(name).items()
            if label.split("-")[0] not in brands
            and "outline" not in label
            and int(code, 16) >= _PRIVATE_USE
        }
        icons += [(font, chr(int(code, 16))) for code in sorted(wanted)]
    return icons
