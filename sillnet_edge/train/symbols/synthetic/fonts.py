"""The typefaces that generated symbols are drawn with."""

from dataclasses import dataclass
from pathlib import Path

from sillnet_edge.errors import InputError

DEBIAN_PACKAGES = (
    "fonts-roadgeek fonts-liberation fonts-dejavu-core fonts-urw-base35 fonts-wqy-microhei "
    "fonts-cabin fonts-comfortaa fonts-dancingscript fonts-kaushanscript fonts-league-spartan "
    "fonts-leckerli-one fonts-lobster fonts-play fonts-roboto-slab fonts-opendin fonts-open-sans "
    "fonts-routed-gothic fonts-quicksand fonts-b612 fonts-tuffy"
)
_SIGN_FACES = (
    "RG2014B RG2014C RG2014D RG2014E RG2014EM LiberationSans-Bold LiberationSans-Regular "
    "LiberationSansNarrow-Bold DejaVuSans-Bold NimbusSans-Bold NimbusSansNarrow-Bold "
    "NimbusSansNarrow-Regular Cabin-SemiBold LeagueSpartan-SemiBold URWGothic-Demi "
    "OSP-DIN OpenSans-Semibold OpenSans-CondBold OpenSans-ExtraBold routed-gothic "
    "routed-gothic-narrow Quicksand-Bold B612-Bold Tuffy_Bold"
)
_DISPLAY_FACES = (
    "LiberationSerif-Bold LiberationSerif-BoldItalic LiberationSans-BoldItalic DejaVuSerif-Bold "
    "DejaVuSansMono-Bold lobster Cabin-BoldItalic DancingScript-Bold LeagueSpartan-Black "
    "Comfortaa-Bold KaushanScript-Regular C059-Roman C059-BdIta P052-Bold URWBookman-Demi "
    "URWGothic-Book Z003-MediumItalic RobotoSlab-Bold Play-Bold LeckerliOne-Regular"
)
_HAN_FACE = "wqy-microhei"


@dataclass(frozen=True)
class Fonts:
    sign: list[str]
    display: list[str]
    han: str


def find_fonts(folder: Path) -> Fonts:
    installed = {path.stem: str(path) for path in sorted(folder.rglob("*.[ot]t[fc]"))}

    def locate(names: str) -> list[str]:
        if missing := [name for name in names.split() if name not in installed]:
            raise InputError(
                f"font {missing[0]} is not under {folder}: apt-get install {DEBIAN_PACKAGES}"
            )
        return [installed[name] for name in names.split()]

    return Fonts(locate(_SIGN_FACES), locate(_DISPLAY_FACES), locate(_HAN_FACE)[0])
