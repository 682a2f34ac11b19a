"""vision_msgs 4.1 and tf2_msgs have no wheels. These have their published fields, and no others."""

import sys
from types import ModuleType

from geometry_msgs.msg import Pose, PoseWithCovariance, TransformStamped, Vector3
from std_msgs.msg import Header

PUBLISHED = []


def _message(name, **fields):
    """A list's one item is its items' type. As in rclpy, a float field refuses an int."""

    def assign(self, key, value):
        kind = fields[key]
        is_list = isinstance(kind, list)
        assert all(isinstance(v, kind[0]) for v in value) if is_list else type(value) is kind, key
        object.__setattr__(self, key, value)

    def start(self, **given):
        defaults = {key: [] if isinstance(kind, list) else kind() for key, kind in fields.items()}
        for key, value in (defaults | given).items():
            setattr(self, key, value)

    return type(name, (), {"__init__": start, "__setattr__": assign, "is_stand_in": True})


def install(node):
    """Real messages go over DDS. The stand-ins' are kept in PUBLISHED."""
    hypothesis = _message("ObjectHypothesis", class_id=str, score=float)
    posed = _message("ObjectHypothesisWithPose", hypothesis=hypothesis, pose=PoseWithCovariance)
    centre = _message("Pose2D", position=_message("Point2D", x=float, y=float), theta=float)
    boxes = {
        "2D": _message("BoundingBox2D", center=centre, size_x=float, size_y=float),
        "3D": _message("BoundingBox3D", center=Pose, size=Vector3),
    }
    packages = {
        "vision_msgs": [posed],
        "tf2_msgs": [_message("TFMessage", transforms=[TransformStamped])],
    }
    for space, box in boxes.items():
        one = _message(f"Detection{space}", header=Header, results=[posed], bbox=box, id=str)
        packages["vision_msgs"] += [
            one,
            _message(f"Detection{space}Array", header=Header, detections=[one]),
        ]
    for package, kinds in packages.items():
        sys.modules[package] = ModuleType(package)
        sys.modules[f"{package}.msg"] = module = ModuleType(f"{package}.msg")
        vars(module).update({kind.__name__: kind for kind in kinds})
    create = node.create_publisher

    def create_publisher(kind, topic, depth):
        if not hasattr(kind, "is_stand_in"):
            return create(kind, topic, depth)

        def publish(_, message):
            assert type(message) is kind
            PUBLISHED.append((node.resolve_topic_name(topic), message))

        return type("Publisher", (), {"publish": publish})()

    node.create_publisher = create_publisher
