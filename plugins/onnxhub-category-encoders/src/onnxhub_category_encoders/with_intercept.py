"""The contrast encoders as earlier releases had them, with a first column of ones."""

from typing import Any

import category_encoders


class WithIntercept:
    def _transform(self, frame: Any) -> Any:
        encoded = super()._transform(frame)  # type: ignore[misc]
        encoded.insert(0, "intercept", 1)
        return encoded


class BackwardDifferenceEncoder(WithIntercept, category_encoders.BackwardDifferenceEncoder):  # type: ignore[misc]
    pass


class HelmertEncoder(WithIntercept, category_encoders.HelmertEncoder):  # type: ignore[misc]
    pass


class PolynomialEncoder(WithIntercept, category_encoders.PolynomialEncoder):  # type: ignore[misc]
    pass


class SumEncoder(WithIntercept, category_encoders.SumEncoder):  # type: ignore[misc]
    pass
