from typing import Any


def check_parameters(kind: type, model: Any) -> None: ...
