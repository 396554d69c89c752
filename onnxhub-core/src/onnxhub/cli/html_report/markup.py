"""Builds elements so that any plain string, whoever wrote it, ends up as text."""

import html


class Markup(str):
    """What `element` has built. Only this is inserted as it stands."""

    __slots__ = ()


def element(name: str, /, *children: object, **attributes: object) -> Markup:
    """Underscores in an attribute's name become dashes, and a trailing one is dropped, as in `class_`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else html.escape(str(child)) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")
