"""Works out each element's style as a browser would. The renderer draws black what it cannot read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import cssselect2
import tinycss2

from sillnet_edge.vision.css_paint import plain_paint, significant

_PAINTS = {
    **dict.fromkeys(("fill", "color", "stop-color", "flood-color"), "black"),
    "stroke": "none",
    "lighting-color": "white",
}  # with their initial values
_PLAIN_MEDIA = {"all", "screen", "only", "and", "prefers-color-scheme", "light"}
_OTHER_MEDIA = {"print", "speech", "dark", "forced-colors"}
_PAINT_SERVERS = ("{*}linearGradient", "{*}radialGradient", "{*}pattern")
_DEEPEST, _LONGEST = 16, 10_000  # variables within variables, and the value that they come to
Declaration = tuple[str, str, bool]  # name, value, whether it is important


class StyleError(ValueError):
    """Its message completes "The file …"."""


def inline_styles(root: Any) -> None:
    """Leaves every rule in the `style` of the elements that it applies to, with plain colours."""
    matcher, everywhere = cssselect2.Matcher(), defaultdict(set)
    for sheet in list(root.iter("{*}style")):
        text = f"@media {sheet.get('media') or 'all'} {{{sheet.text or ''}}}"
        for selectors, *rule in _rules(tinycss2.parse_stylesheet(text, True, True), ""):
            for selector in selectors:
                matcher.add_selector(selector, rule)
        sheet.text = ""
    styles = {}
    for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
        element = wrapper.etree_element
        own = [
            (name, value, False)
            for name, value in element.items()
            if name in _PAINTS or ("var(" in value and name != "style")
        ]
        rules = [rule for *_, pseudo, rule in matcher.match(wrapper) if not pseudo]
        own += [d for declarations, doubt in rules if not doubt for d in declarations]
        own += _declarations(element.get("style", ""))
        for declarations, doubt in rules:
            if lacking := (_PAINTS.keys() & {d[0] for d in declarations}) - {d[0] for d in own}:
                raise StyleError(f"has a {min(lacking)} only under {doubt[:60]!r}")
        styles[element] = sorted(own, key=lambda declaration: declaration[2])
        for name, value, _ in own:
            everywhere[name].add(value)
    # What <use> copies takes its variables from there. With one value in all, that is the one.
    scopes = {
        None: {name: next(iter(v)) if len(v) == 1 else None for name, v in everywhere.items()}
    }
    ids = {f"#{server.get('id')}" for server in root.iter(*_PAINT_SERVERS)}
    for element, own in styles.items():
        inherited = scopes[None if element.getparent() not in styles else element.getparent()]
        defined = {name: value for name, value, _ in own if name.startswith("--")}
        scopes[element] = inherited | defined if defined else inherited
        computed = _computed(own, scopes[element], ids)
        for name in computed.keys() & element.keys():
            element.set(name, computed[name])
        element.set("style", ";".join(f"{name}:{value}" for name, value in computed.items()))


def _rules(rules: Sequence[Any], doubt: str) -> Iterator[tuple[list[Any], list[Declaration], str]]:
    """Each with the condition around it, if there is no telling whether that holds."""
    for rule in rules:
        if rule.type == "qualified-rule":
            declarations = _declarations(tinycss2.serialize(rule.content))
            try:
                yield cssselect2.compile_selector_list(rule.prelude), declarations, doubt
            except cssselect2.SelectorError:
                if any(name in _PAINTS for name, *_ in declarations):
                    selector = tinycss2.serialize(rule.prelude).strip()
                    raise StyleError(
                        f"paints by the selector {selector[:60]!r}, which cannot be read"
                    ) from None
        elif rule.type == "at-rule" and rule.content and (applies := _applies(rule)) is not False:
            condition = f"@{rule.at_keyword}{tinycss2.serialize(rule.prelude)}".strip()
            inner = tinycss2.parse_rule_list(rule.content, True, True)
            yield from _rules(inner, doubt if applies else condition)
        elif (
            rule.type == "at-rule"
            and rule.lower_at_keyword == "import"
            and "font" not in tinycss2.serialize(rule.prelude)
        ):
            raise StyleError("takes its styles from another file")


def _applies(rule: Any) -> bool | None:
    """On a light screen. None if it depends on more than that."""
    text = tinycss2.serialize(rule.prelude).lower().translate(str.maketrans("():", "   "))
    if rule.lower_at_keyword == "media":
        queries = [set(query.split()) for query in text.split(",")]
        if any(query <= _PLAIN_MEDIA for query in queries):
            return True
        return None if any("not" in q or not q & _OTHER_MEDIA for q in queries) else False
    if rule.lower_at_keyword in ("scope", "container"):
        return None
    return rule.lower_at_keyword in ("layer", "supports") and text.split()[:1] != ["not"]


@lru_cache(4096)
def _declarations(text: str) -> list[Declaration]:
    parsed = tinycss2.parse_blocks_contents(text, True, True)
    if any(part.type in ("qualified-rule", "at-rule") for part in parsed):
        raise StyleError("has nested CSS rules")
    return [
        (
            part.name if part.name.startswith("--") else part.lower_name,
            tinycss2.serialize(part.value).strip(),
            part.important,
        )
        for part in parsed
        if part.type == "declaration"
    ]


def _computed(
    own: Sequence[Declaration], variables: Mapping[str, str | None], ids: set[str]
) -> dict[str, str]:
    computed, unread = {}, {}
    for name, written, _ in own:
        if name.startswith("--") or not written.strip():
            continue
        try:
            value = _substituted(written, variables, _DEEPEST)
            computed[name] = _paint(name, value, ids) if name in _PAINTS else value
        except (ValueError, IndexError):
            unread[name] = written
    # A design tool writes an sRGB form before a newer one, for readers that know no better.
    if lacking := [name for name in unread if name in _PAINTS and name not in computed]:
        raise StyleError(
            f"has the {lacking[0]} {unread[lacking[0]][:60]!r}, which cannot be resolved"
        )
    return computed


def _paint(name: str, value: str, ids: set[str]) -> str:
    paint = _PAINTS[name] if value.lower() == "initial" else plain_paint(value)
    address, _, fallback = paint.removeprefix("url(").partition(")")
    if not paint.startswith("url(") or address in ids:
        return paint
    return plain_paint(fallback)


def _substituted(text: str, variables: Mapping[str, str | None], depth: int) -> str:
    if "var(" not in text.lower():
        return text

    def written(token: Any) -> str:
        if token.type != "function":
            return str(token.serialize())
        if token.lower_name != "var":
            return f"{token.name}({''.join(map(written, token.arguments))})"
        name = significant(token.arguments)[0].serialize()
        fallback = tinycss2.serialize(token.arguments).partition(",")[2].strip()
        if not (depth and (value := variables.get(name, fallback))):
            raise ValueError(name)
        if len(value := _substituted(value, variables, depth - 1)) > _LONGEST:
            raise ValueError(name)
        return value

    return "".join(map(written, tinycss2.parse_component_value_list(text)))
