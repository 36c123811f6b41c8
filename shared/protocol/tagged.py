"""Records that are sent or stored under a tag, so that a class may be renamed freely."""

from typing import Any, ClassVar

from rollcast.shared.records import Record


class Tagged(Record):
    """Declare one as `class Hello(Tagged, tag="Hello")`. A tag that has been released is fixed."""

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str = "", **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.tag = tag

    def tagged(self) -> list[Any]:
        """[tag, body], as the codec takes it."""
        return [self.tag, self.model_dump()]
