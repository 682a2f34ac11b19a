"""Frames to disk, as a video or as pictures. Nothing that exists is overwritten."""

from pathlib import Path

import cv2
from PIL import Image

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.overlay import annotate
from sillnet_edge.store.atomic import require_new, unused_path

_CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_PICTURES = (".png", ".jpg", ".jpeg")


def open_saver(path: Path, fps: float) -> Output:
    suffix = path.suffix.lower()
    if suffix in _CODECS:
        return VideoFile(path, fps, annotated=True)
    if suffix in _PICTURES:
        return _PictureFiles(require_new(path).parent, path.name)
    if suffix and not path.is_dir():
        raise InputError(
            f"cannot save {path}: use a folder, or {', '.join([*_CODECS, *_PICTURES])}"
        )
    return _PictureFiles(path, None)


class VideoFile(Output):
    def __init__(self, path: Path, fps: float, annotated: bool) -> None:
        if path.suffix.lower() not in _CODECS:
            raise InputError(f"cannot save a video as {path.name}: use {', '.join(_CODECS)}")
        self._path, self._fps, self._annotated = require_new(path), fps, annotated
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def send(self, update: Update) -> None:
        rgb = update.frame.rgb
        if self._writer is None:
            self._size = (rgb.shape[1], rgb.shape[0])
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(str(self._path.resolve()), codec, self._fps, self._size)
            if not self._writer.isOpened():
                raise InputError(f"cannot write {self._path}")
        rgb = annotate(update.corrected, update.result.objects) if self._annotated else rgb
        # The writer drops frames of another size without a word.
        self._writer.write(cv2.cvtColor(cv2.resize(rgb, self._size), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer:
            self._writer.release()


class _PictureFiles(Output):
    def __init__(self, folder: Path, name: str | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._name = folder, name

    def send(self, update: Update) -> None:
        name = Path(self._name or f"{Path(update.frame.source).stem.replace(':', '-')}.jpg")
        if update.number or not self._name:
            name = name.with_stem(f"{name.stem}-{update.number:06d}")
        picture = Image.fromarray(annotate(update.corrected, update.result.objects))
        picture.save(unused_path(self._folder / name), quality=90)


class OneCamera(Output):
    """Passes on the frames of one source alone."""

    def __init__(self, output: Output, camera: int) -> None:
        self._output, self._camera = output, camera

    def send(self, update: Update) -> None:
        if update.camera == self._camera and update.is_fresh:
            self._output.send(update)


def for_camera(path: Path, camera: int, cameras: int) -> Path:
    return (
        path
        if cameras == 1
        else path.with_stem(f"{path.stem}-{camera + 1}")
        if path.suffix
        else path / str(camera + 1)
    )
