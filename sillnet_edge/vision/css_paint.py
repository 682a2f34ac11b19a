"""CSS's many ways of writing a colour, brought to the one that the SVG renderer reads."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import tinycss2
from coloraide import Color

_KEYWORDS = {
    **{word: word for word in ("none", "inherit", "context-fill", "context-stroke")},
    **dict.fromkeys(("unset", "revert", "revert-layer"), "inherit"),
    "currentcolor": "currentColor",
    **dict.fromkeys(("canvastext", "fieldtext", "buttontext", "windowtext"), "black"),
    **dict.fromkeys(("canvas", "field", "window"), "white"),
}
_PROFILED = ("icc-color", "icc-named-color")  # each comes after its sRGB form
# For colours made from another: each function's space, and its channels with their scales.
_CHANNELS = {
    **dict.fromkeys(("rgb", "rgba"), ("srgb", {"r": 255, "g": 255, "b": 255})),
    **dict.fromkeys(("hsl", "hsla"), ("hsl", {"h": 1, "s": 100, "l": 100})),
    "hwb": ("hwb", {"h": 1, "w": 100, "b": 100}),
    **{name: (name, dict.fromkeys(name[-3:], 1)) for name in ("lab", "lch", "oklab", "oklch")},
}


def significant(tokens: Sequence[Any]) -> list[Any]:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def split_at_commas(tokens: Sequence[Any]) -> list[list[Any]]:
    parts: list[list[Any]] = [[]]
    for token in significant(tokens):
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _is_function(token: Any, *names: str) -> bool:
    return token.type == "function" and token.lower_name in names


@lru_cache(4096)
def plain_paint(text: str) -> str:
    """A keyword, `rgba()`, or a reference with one of those. Raises ValueError if it is no paint."""
    first, *rest = significant(tinycss2.parse_component_value_list(text))
    if first.type == "url" or _is_function(first, "url"):
        address = first.value if first.type == "url" else significant(first.arguments)[0].value
        return f"url({address}) {plain_paint(' '.join(t.serialize() for t in rest)) if rest else ''}".strip()
    if not all(
        _is_function(token, *_PROFILED, "device-cmyk", "cielab", "cielchab") for token in rest
    ):
        raise ValueError(text)
    if first.type == "ident" and first.lower_value in _KEYWORDS:
        return _KEYWORDS[first.lower_value]
    # Browsers clip what a screen cannot show.
    colour = _colour(first).convert("srgb").clip()
    red, green, blue = (round(255 * level) for level in colour.coords(nans=False))
    return f"rgba({red},{green},{blue},{colour.alpha(nans=False):.4f})"


def _colour(token: Any) -> Color:
    if _is_function(token, "light-dark"):
        [light], _ = split_at_commas(token.arguments)
        return _colour(light)
    if _is_function(token, "color-mix"):
        return _mixture(*split_at_commas(token.arguments))
    if _is_function(token, "device-cmyk"):
        *inks, black = (_share(t) for t in significant(token.arguments) if t != ",")
        return Color("srgb", [(1 - ink) * (1 - black) for ink in inks])
    if token.type != "function":
        return Color(token.serialize())
    arguments, channels = significant(token.arguments), {}
    if arguments[0].serialize().lower() == "from":
        _, origin, *arguments = arguments
        channels = _channels(_colour(origin), token.lower_name, arguments[0].serialize().lower())
        if "/" not in arguments:
            arguments += significant(tinycss2.parse_component_value_list("/ alpha"))
    written = (
        "{:.6f}{}".format(*_value(argument, channels))
        if argument.type == "function" or argument.serialize().lower() in channels
        else argument.serialize()
        for argument in arguments
    )
    return Color(f"{token.lower_name}({' '.join(written)})")


def _channels(origin: Color, function: str, first_argument: str) -> dict[str, float]:
    """`color()` names its space in its first argument."""
    names = "xyz" if first_argument.startswith("xyz") else "rgb"
    named = "xyz-d65" if first_argument == "xyz" else first_argument
    space, scales = _CHANNELS.get(function, (named, dict.fromkeys(names, 1)))
    levels = zip(scales.items(), origin.convert(space).coords(nans=False), strict=True)
    return {name: scale * level for (name, scale), level in levels} | {"alpha": origin.alpha()}


def _value(token: Any, channels: Mapping[str, float]) -> tuple[float, str]:
    """A number and its unit, with any `calc()` worked out."""
    if token.type in ("number", "percentage", "dimension"):
        return token.value, "%" if token.type == "percentage" else getattr(token, "lower_unit", "")
    if token.type == "ident" and token.lower_value in channels:
        return channels[token.lower_value], ""
    if not (token.type == "() block" or _is_function(token, "calc")):
        raise ValueError(token.serialize())
    parts = significant(token.content if token.type == "() block" else token.arguments)
    values, units = zip(*(_value(part, channels) for part in parts[::2]), strict=True)
    terms = [(values[0], units[0])]
    for operator, value, unit in zip(parts[1::2], values[1:], units[1:], strict=True):
        if operator in ("+", "-"):
            terms.append((value if operator == "+" else -value, unit))
        elif operator == "*" or (operator == "/" and value and not unit):
            terms[-1] = (
                terms[-1][0] * (value if operator == "*" else 1 / value),
                terms[-1][1] + unit,
            )
        else:
            raise ValueError(token.serialize())
    [unit] = {unit for _, unit in terms}
    return sum(value for value, _ in terms), unit


def _share(token: Any) -> float:
    if token.type not in ("number", "percentage"):
        raise ValueError(token.serialize())
    return float(token.value / (100 if token.type == "percentage" else 1))


def _mixture(*parts: list[Any]) -> Color:
    *method, first, second = parts
    _, space, hue, *_ = (
        [*(t.serialize().lower() for part in method for t in part), "shorter"]
        if method
        else ("", "oklab", "shorter")
    )
    colours, shares = [], []
    for part in (first, second):
        [colour] = [token for token in part if token.type != "percentage"]
        colours.append(_colour(colour))
        shares.append(next((_share(token) for token in part if token is not colour), None))
    a, b = shares
    a = a if a is not None else 0.5 if b is None else 1 - b
    b = 1 - a if b is None else b
    if a + b <= 0:
        raise ValueError("nothing is mixed")
    mixed = colours[0].mix(colours[1], b / (a + b), space=space, hue=hue)
    return mixed.set("alpha", mixed.alpha() * min(1, a + b))
