"""Adds, extends, renames and removes classes, and removes single pictures."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from sillnet_edge.data.examples import Example, photo_example, read_examples
from sillnet_edge.data.folders import pictures_under
from sillnet_edge.errors import InputError
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.editing.draft import Draft, Settings
from sillnet_edge.runtime.editing.guard import refuse_other_classes, warn_of_collisions
from sillnet_edge.runtime.editing.rejects import named_within
from sillnet_edge.store.change import changing_model
from sillnet_edge.store.folder import Folder, Model
from sillnet_edge.store.manifest import Status, require_width
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import UNKNOWN, clean_name
from sillnet_edge.vision.io import require_rgb


def enroll(
    name: str,
    pictures: Sequence[Folder | Pixels | Example],
    model: Folder = "model",
    *,
    force: bool = False,
    group: str | None = None,
    any_rotation: bool | None = None,
    width: float | None = None,
) -> Model:
    """Teach `name` from files, folders or RGB crops. `force` takes even another class's picture.

    The name "_unknown" teaches things to reject, from whole frames too. Those can be given a
    `group`, by which to remove them. A class's `any_rotation` and `width` need no pictures.
    """
    name, opened = clean_name(name), Model.open(model)
    settings = Settings(any_rotation, None if width is None else require_width(width))
    if settings != Settings():
        _require_alignment(name, opened)
    given = _listed(pictures)
    if not given and settings == Settings():
        raise InputError("there are no pictures to learn from: give a file, a folder or --camera")
    filed_as = clean_name(group) if group and name == UNKNOWN else ""
    trim = kinds.of(opened.manifest).trim
    examples = read_examples([path for path in given if isinstance(path, Path)], trim)
    crops = [crop for crop in given if isinstance(crop, Example)]
    examples += [photo_example(crop.pixels, trim)._replace(length=crop.length) for crop in crops]
    with changing_model(model) as change:
        draft, check = Draft(change, change.model), None
        if name != UNKNOWN and not force:
            check = partial(refuse_other_classes, draft, name)
        status: Status = "forced" if force else "used"

        def mark(some: Iterable[Example]) -> list[Example]:
            return [e._replace(enrolled=True, status=status, filed_as=filed_as) for e in some]

        marked = mark(examples)
        action = f"enroll {name}"
        if marked:
            draft.add(name, marked, check)
        else:
            draft.require_class(name)
        frames = [one.pixels if isinstance(one, Example) else one for one in given]
        if name == UNKNOWN and (within := mark(named_within(draft.to_model(), frames))):
            draft.add(name, within)
        draft.configure({name: settings})
        if width:
            if not any(picture.drawn for picture in draft.pictures[name]):
                raise InputError(f"a width is that of a drawing, and {name!r} has none: give one")
            action += f" --width {width:g}"
        if any_rotation is not None:
            action += " --any-rotation" if any_rotation else " --upright"
        warn_of_collisions(draft, [] if name == UNKNOWN else [name])
        return draft.commit(
            action + f": {len(marked)} picture{'s' * (len(marked) > 1)}" * bool(marked)
        )


def _require_alignment(name: str, model: Model) -> None:
    options = "--any-rotation, --upright and --width"
    if name == UNKNOWN:
        raise InputError(f"{options} are for a class, and not for things to reject")
    if not kinds.of(model.manifest).from_drawings:
        raise InputError(f"{options} are for drawings: solid objects may always lie at any turn")
    if "turned" not in model.read_arrays("bank"):
        raise InputError(
            f"{model.folder} is from an earlier release, which aligns nothing: train or update it"
        )


def remove_class(name: str, model: Folder = "model", *, group: str | None = None) -> Model:
    """Forget a class and its pictures. "_unknown" forgets the things to reject, or one `group`."""
    name = clean_name(name)
    with changing_model(model) as change:
        draft = Draft(change, change.model)
        if name != UNKNOWN:
            draft.require_class(name)
            if len(draft.vectors) == 1:
                raise InputError(f"{name!r} is the only class in {model}: enroll another first")
        pictures = draft.pictures[name]
        if group and not (pictures := [p for p in pictures if p.filed_as == clean_name(group)]):
            raise InputError(
                f"nothing to reject was taught as {group!r}: see sillnet-edge info --pictures, "
                "and use enroll --remove-picture ID"
            )
        # A class that is still in DATA comes back with it, but what was taught here does not.
        draft.removed += [picture.id for picture in pictures if picture.enrolled]
        draft.remove(pictures)
        return draft.commit(f"enroll {name} {group or ''}".strip() + " --remove")


def rename_class(name: str, new: str, model: Folder = "model") -> Model:
    """If `new` is a class already, `name` is merged into it."""
    name, new = clean_name(name), clean_name(new)
    if UNKNOWN in (name, new) or name == new:
        raise InputError(f"{name!r} cannot be renamed to {new!r}: give two different classes")
    with changing_model(model) as change:
        draft = Draft(change, change.model)
        draft.require_class(name)
        draft.rename(name, new)
        return draft.commit(f"enroll {name} --rename {new}")


def remove_picture(picture: str, model: Folder = "model") -> Model:
    """`picture` is an id, as `info` lists them. It stays out even if it is still in DATA."""
    with changing_model(model) as change:
        draft = Draft(change, change.model)
        for name, own in draft.pictures.items():
            if found := [stored for stored in own if stored.id == picture]:
                if name != UNKNOWN and all(p in found or p.status == "excluded" for p in own):
                    raise InputError(
                        f"that is the only picture of {name!r}: give --remove for the class"
                    )
                draft.removed.append(picture)
                draft.remove(found)
                return draft.commit(f"enroll {name} --remove-picture {picture}")
    raise InputError(f"{model} has no picture {picture!r}: sillnet-edge info --pictures lists them")


def _listed(pictures: object) -> list[Path | Example]:
    listed: list[Path | Example] = []
    is_one = isinstance(pictures, str | Path) or getattr(pictures, "ndim", 0) == 3
    for picture in [pictures] if is_one or not isinstance(pictures, Iterable) else pictures:
        if isinstance(picture, str | Path):
            listed += (
                pictures_under(Path(picture), documents=True)
                if Path(picture).is_dir()
                else [Path(picture)]
            )
        else:
            listed.append(
                picture if isinstance(picture, Example) else Example(require_rgb(picture))
            )
    return listed
