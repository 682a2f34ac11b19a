"""Frames to disk, as a video or as pictures. Nothing that exists is overwritten."""

from pathlib import Path

from PIL import Image

from sillnet_edge.errors import InputError, SillnetError
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.overlay import annotate
from sillnet_edge.runtime.sources.interface import Source
from sillnet_edge.store.atomic import require_new, unused_path

_VIDEOS = (".mp4", ".mkv", ".avi")
_PICTURES = (".png", ".jpg", ".jpeg")


def open_saver(path: Path, source: Source) -> Output:
    suffix = path.suffix.lower()
    if suffix in _VIDEOS:
        return VideoFile(path, source, annotated=True)
    if suffix in _PICTURES:
        return _PictureFiles(require_new(path).parent, path.name)
    if suffix and not path.is_dir():
        raise InputError(
            f"cannot save {path}: use a folder, or {', '.join([*_VIDEOS, *_PICTURES])}"
        )
    return _PictureFiles(path, None)


class VideoFile(Output):
    def __init__(self, path: Path, source: Source, annotated: bool) -> None:
        from sillnet_edge.runtime.outputs.recording import Recorder  # PyAV is slow to import

        if path.suffix.lower() not in _VIDEOS:
            raise InputError(f"cannot save a video as {path.name}: use {', '.join(_VIDEOS)}")
        self._recorder = Recorder(require_new(path), source.fps)
        self._is_live, self._annotated = source.live, annotated

    def send(self, update: Update) -> None:
        frame = update.frame
        rgb = annotate(update.corrected, update.result.objects) if self._annotated else frame.rgb
        self._recorder.write(rgb, frame.time if self._is_live else None)

    def close(self) -> None:
        self._recorder.close()


class _PictureFiles(Output):
    def __init__(self, folder: Path, name: str | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._name = folder, name

    def send(self, update: Update) -> None:
        name = Path(self._name or f"{Path(update.frame.source).stem.replace(':', '-')}.jpg")
        if update.number or not self._name:
            name = name.with_stem(f"{name.stem}-{update.number:06d}")
        picture = Image.fromarray(annotate(update.corrected, update.result.objects))
        try:
            picture.save(path := unused_path(self._folder / name), quality=90)
        except OSError as error:
            raise SillnetError(f"cannot write {path} ({error.strerror})") from None


class OneCamera(Output):
    """Passes on the frames of one source alone."""

    def __init__(self, output: Output, camera: int) -> None:
        self._output, self._camera = output, camera

    def send(self, update: Update) -> None:
        if update.camera == self._camera and update.is_fresh:
            self._output.send(update)


def for_camera(path: Path, camera: int, cameras: int) -> Path:
    if cameras == 1:
        return path
    return path.with_stem(f"{path.stem}-{camera + 1}") if path.suffix else path / str(camera + 1)
