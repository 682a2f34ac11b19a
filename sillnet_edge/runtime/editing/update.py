"""Puts a newer network and its classes into a folder, and keeps what was taught there."""

from pathlib import Path

from sillnet_edge.calibration.profiles import load_profiles
from sillnet_edge.data.examples import load_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.editing.draft import Draft, Settings
from sillnet_edge.runtime.editing.guard import warn_of_collisions
from sillnet_edge.store.atomic import read_plain_file
from sillnet_edge.store.change import Change, changing
from sillnet_edge.store.folder import Folder, Model, read_consistently
from sillnet_edge.store.manifest import LIGHTS, Manifest, StoredPicture
from sillnet_edge.support.names import UNKNOWN


def renamed_classes(manifest: Manifest) -> dict[str, str]:
    """From a class's name in DATA to the name that it has been given since."""
    pairs = ((p.filed_as, entry.name) for entry in manifest.classes for p in entry.pictures)
    return {old: new for old, new in pairs if old}


def own_settings(manifest: Manifest) -> dict[str, Settings]:
    return {c.name: Settings(c.any_rotation, c.width) for c in manifest.classes}


def update(new: Folder, model: Folder = "model") -> Model:
    """`model` may be in use. Its site pictures, renames, removals and light profiles stay."""
    if Model.open(new).folder.resolve() == Path(model).resolve():
        raise InputError(f"{new} is the model itself: give the folder to take the new network from")
    with changing(model) as change:
        source = read_consistently(new, lambda opened: _copy(opened, change))
        if not (change.folder / LIGHTS).exists() and load_profiles(new):
            change.set_lights(read_plain_file(Path(new, LIGHTS)))
        draft = Draft(change, source)
        if change.before:
            _carry_over(change.before, draft)
        if not draft.vectors:
            raise InputError(
                f"every picture in {new} was removed from {model}: nothing would be left"
            )
        warn_of_collisions(draft, list(draft.vectors))
        return draft.commit(f"update from {source.manifest.id}")


def _copy(source: Model, change: Change) -> Model:
    for file in source.manifest.all_files():
        change.adopt(file, source.read(file))
    return Model(change.folder, source.manifest)


def _carry_over(site: Model, draft: Draft) -> None:
    taught = {
        name: pictures
        for name, own in site.manifest.pictures().items()
        if (pictures := [picture for picture in own if picture.enrolled])
    }
    # The newer folder may have begun as a copy of this one. Then this one has the last word.
    homes = {picture.id: name for name, pictures in taught.items() for picture in pictures}
    renamed, removed = renamed_classes(site.manifest), set(site.manifest.removed)

    def home(name: str, picture: StoredPicture) -> str | None:
        if picture.id in removed:
            return None
        if picture.id in homes or picture.enrolled or name == UNKNOWN:
            return homes.get(picture.id, name)
        return renamed.get(picture.filed_as or name, name)

    draft.refile(home)
    for name, pictures in taught.items():
        present = {picture.id for picture in draft.pictures.get(name, []) if picture.enrolled}
        if lacking := [picture for picture in pictures if picture.id not in present]:
            draft.add(name, load_examples(site, lacking))
    draft.configure(own_settings(site.manifest))
    kept = {picture.id for own in draft.pictures.values() for picture in own}
    draft.removed = sorted((removed | set(draft.removed)) - kept)
