"""Core ML specifications of fitted scikit-learn models. coremltools' own converter takes no recent scikit-learn."""

import numpy as np
from coremltools.proto import FeatureTypes_pb2, Model_pb2

rng = np.random.default_rng(0)
X, FRESH = rng.normal(size=(2, 200, 4))
VALUE = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=200) / 2
YES, GRADE = (VALUE > 0.3).astype(int), np.array(["low", "mid", "high"])[np.digitize(VALUE, [-0.6, 0.6])]


def spec_of(inputs, outputs):
    """Each feature is a name with a kind, or with the shape of an array of doubles."""
    spec = Model_pb2.Model(specificationVersion=1)
    for features, stated in ((spec.description.input, inputs), (spec.description.output, outputs)):
        for name, kind in stated.items():
            feature = features.add(name=name).type
            if isinstance(kind, str):
                getattr(feature, f"{kind}Type").SetInParent()
            else:
                feature.multiArrayType.shape.extend(kind)
                feature.multiArrayType.dataType = FeatureTypes_pb2.ArrayFeatureType.DOUBLE
    return spec


def predictor(family, fitted, name="x", width=4):
    """A specification, and its empty message for the model."""
    if not hasattr(fitted, "classes_"):
        spec = spec_of({name: [width]}, {"value": "double"})
        return spec, getattr(spec, f"{family}Regressor")
    kind = "int64" if fitted.classes_.dtype.kind == "i" else "string"
    spec = spec_of({name: [width]}, {"label": kind, "chances": "dictionary"})
    model = getattr(spec, f"{family}Classifier")
    getattr(model, f"{kind}ClassLabels").vector.extend(fitted.classes_.tolist())
    return spec, model


def linear(fitted, name="x"):
    parts = getattr(fitted, "estimators_", [fitted])
    spec, model = predictor("glm", fitted, name, fitted.n_features_in_)
    for part in parts:
        model.weights.add().value.extend(part.coef_.ravel())
        model.offset.extend(np.ravel(part.intercept_))
    if hasattr(fitted, "classes_"):
        model.classEncoding = model.OneVsRest
    return spec


def machine(fitted, sparse=False):
    spec, model = predictor("supportVector", fitted)
    kernel = getattr(model.kernel, f"{fitted.kernel}Kernel")
    kernel.SetInParent()
    for field, value in {"gamma": fitted._gamma, "c": fitted.coef0, "degree": fitted.degree}.items():
        if hasattr(kernel, field):
            setattr(kernel, field, value)
    for row in fitted.support_vectors_:
        if sparse:
            nodes = [{"index": index, "value": value} for index, value in enumerate(row, 1)]
            model.sparseSupportVectors.vectors.add(nodes=nodes)
        else:
            model.denseSupportVectors.vectors.add(values=row)
    if not hasattr(fitted, "classes_"):
        model.coefficients.alpha.extend(fitted._dual_coef_[0])
        model.rho = -fitted._intercept_[0]
        return spec
    for row in fitted._dual_coef_:
        model.coefficients.add(alpha=row)
    model.rho.extend(-fitted._intercept_)
    model.numberOfSupportVectorsPerClass.extend(fitted.n_support_)
    model.probA.extend(fitted._probA)
    model.probB.extend(fitted._probB)
    return spec


def forest(fitted):
    """Every other split is stated the other way round, and each tree's root comes last."""
    spec, model = predictor("treeEnsemble", fitted, width=fitted.n_features_in_)
    ensemble = model.treeEnsemble
    for number, tree in enumerate(part.tree_ for part in fitted.estimators_):
        for place in reversed(range(tree.node_count)):
            node = ensemble.nodes.add(treeId=number, nodeId=place)
            sides, gap_goes_left = (
                [tree.children_left[place], tree.children_right[place]],
                tree.missing_go_to_left[place],
            )
            if sides[0] < 0:
                node.nodeBehavior = node.LeafNode
                for index, value in enumerate(tree.value[place, 0] / len(fitted.estimators_)):
                    node.evaluationInfo.add(evaluationIndex=index, evaluationValue=value)
                continue
            is_turned = bool(place % 2)
            node.nodeBehavior = node.BranchOnValueGreaterThan if is_turned else node.BranchOnValueLessThanEqual
            node.branchFeatureIndex, node.branchFeatureValue = tree.feature[place], tree.threshold[place]
            node.trueChildNodeId, node.falseChildNodeId = sides[::-1] if is_turned else sides
            node.missingValueTracksTrueChild = bool(gap_goes_left) != is_turned
    ensemble.numPredictionDimensions = tree.value.shape[2]
    ensemble.basePredictionValue.extend([0] * tree.value.shape[2])
    return spec


def pipeline(inputs, outputs, *steps):
    spec = spec_of(inputs, outputs)
    spec.pipeline.models.extend(steps)
    return spec


def written(spec, folder):
    path = folder / "model.mlmodel"
    path.write_bytes(spec.SerializeToString())
    return path
