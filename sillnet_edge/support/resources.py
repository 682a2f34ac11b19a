"""Things that hold a device, a file or a thread until they are closed."""

from typing import TypeVar

_Self = TypeVar("_Self", bound="Resource")


class Resource:
    def close(self) -> None:
        """Safe to call twice."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
