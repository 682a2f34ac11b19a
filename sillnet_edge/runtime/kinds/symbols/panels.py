"""What the network makes of a picture: figures 4 and 5 of the Sill-Net paper."""

import numpy as np

from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.resize import stretch


def separation_panels(model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
    crop, drawing = (
        stretch(photo, model.manifest.crop.size),
        as_crop(example, model.manifest.crop.size),
    )
    extractor, reconstructor = (
        cpu_session(model.read_graph(role)) for role in ("extractor", "reconstructor")
    )
    semantic, illumination = extractor.run(None, {"pixels": np.stack([crop, drawing])})
    templates, relit = reconstructor.run(
        None, {"semantic": semantic, "illumination": illumination[[0, 0]]}
    )
    # The network sees pictures free of exposure, so the photo's own is put back.
    lifted = np.sqrt(crop + np.float32(1))
    transplant = (relit[1] * lifted.std() + lifted.mean()).clip(1) ** 2 - 1
    return {
        "Photo": crop,
        "Semantic features": _picture(_spread(semantic[0])),
        "Illumination features": _picture(_spread(illumination[0])),
        "Reconstructed template": _picture(templates[0] * 255),
        "Drawing": drawing,
        "In the photo's light": _picture(transplant),
    }


def as_crop(example: Example, size: int) -> Pixels:
    if not example.drawn:
        return stretch(example.pixels, size)
    rgba = np.pad(prepare_drawing(example.pixels, size).rgba, ((size // 8,), (size // 8,), (0,)))
    return stretch(rgba[..., :3] + (255 - rgba[..., 3:]) // 2, size)


def _spread(features: Floats) -> Floats:
    return np.asarray(
        128
        + 55
        * (features - features.mean((1, 2), keepdims=True))
        / (features.std((1, 2)).max() + 1e-3)
    )


def _picture(planes: Floats) -> Pixels:
    return np.ascontiguousarray(planes.clip(0, 255).transpose(1, 2, 0), np.uint8)
