"""What the public classes that can be saved and pickled share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastreg._stored.state import Storable

_CLASSES: dict[str, type[Stored]] = {}


class Stored:
    """A subclass names the type of state that it holds, and is then what `loads` makes of that."""

    def __init_subclass__(cls, holds: str = "", **others: Any) -> None:
        super().__init_subclass__(**others)
        if holds:
            _CLASSES[holds] = cls

    def _state(self) -> Storable:
        raise NotImplementedError

    @classmethod
    def _of_state(cls, state: Any) -> Stored:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return loads, (dumps(self),)


def dumps(stored: Stored) -> bytes:
    from fastreg._stored.state import encode

    return encode(stored._state())


def loads(data: bytes, name: str = "The stored state") -> Any:
    from fastreg._stored.container import damaged, unpack
    from fastreg._stored.state import decode

    sections = unpack(data, name)
    try:
        state = decode(sections)
        return _CLASSES[type(state).__name__]._of_state(state)
    except (ValueError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise damaged(name, f"{cause[:1].upper()}{cause[1:]}.") from None


loads.__module__ = "fastreg._storage"  # the name that pickles hold, and where all classes are known
