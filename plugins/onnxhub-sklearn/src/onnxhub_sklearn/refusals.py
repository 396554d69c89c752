"""Estimators that have no answer for a new row."""

from typing import Any, NoReturn

from sklearn import cluster, covariance, feature_extraction, manifold, neighbors

from onnxhub import UnsupportedError
from onnxhub_sklearn.plugin import registry

_GROUPS = {
    "it only labels the rows that it was fitted on: fit a classifier to its labels_, and convert that": (
        cluster,
        "AgglomerativeClustering DBSCAN HDBSCAN OPTICS SpectralBiclustering SpectralClustering SpectralCoclustering",
    ),
    "it only embeds the rows that it was fitted on: Isomap and KernelPCA can embed new ones": (
        manifold,
        "ClassicalMDS MDS SpectralEmbedding TSNE",
    ),
    "it only describes the rows that it was fitted on: EllipticEnvelope scores new ones": (
        covariance,
        "EmpiricalCovariance GraphicalLasso GraphicalLassoCV LedoitWolf MinCovDet OAS ShrunkCovariance",
    ),
    "it has neither predict nor transform: use KNeighborsTransformer": (neighbors, "NearestNeighbors"),
    "it turns each image into many patches": (feature_extraction.image, "PatchExtractor"),
}
REFUSED: dict[type, str] = {
    getattr(module, name): reason
    for reason, (module, names) in _GROUPS.items()
    for name in names.split()
    if hasattr(module, name)
}


@registry.parser(*REFUSED)
def refuse(scope: Any, model: Any, *inputs: Any) -> NoReturn:
    kind = next(kind for kind in type(model).__mro__ if kind in REFUSED)
    raise UnsupportedError(f"{kind.__name__} cannot answer for new rows, as {REFUSED[kind]}")
