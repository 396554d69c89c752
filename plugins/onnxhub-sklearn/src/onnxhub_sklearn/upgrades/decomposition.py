"""Projections, factorisations and sparse codes."""

from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule

renamed("_PLS PLSSVD", before="0.24", x_mean_="_x_mean", x_std_="_x_std", y_mean_="_y_mean", y_std_="_y_std")


@rule("_PLS", before="1.1", having="coef_")
def pls_has_an_intercept(model: Record) -> None:
    model.state["_coef_"] = model.state.pop("coef_").T
    model.state["intercept_"] = model.state["_y_mean"]


renamed("_PLS", before="1.3", _coef_="coef_")


@rule("_PLS", before="1.4", having="coef_")
def one_target_may_be_a_vector(model: Record) -> None:
    model.state.setdefault("_predict_1d", False)


@rule("_PLS", before="1.5", having="coef_")
def the_weights_apply_to_unscaled_rows(model: Record) -> None:
    model.state["coef_"] = model.state["coef_"] / model.state["_x_std"]


renamed("KernelPCA", before="1.0", lambdas_="eigenvalues_", alphas_="eigenvectors_")


@rule("KernelPCA", before="1.3", having="eigenvalues_")
def gamma_is_settled_in_fitting(model: Record) -> None:
    gamma = model.state["gamma"]
    model.state["gamma_"] = 1 / model.state["n_features_in_"] if gamma is None else gamma


@rule("_BaseSparsePCA", before="0.22", having="components_")
def codes_are_no_longer_scaled_over_the_batch(model: Record) -> None:
    if not model.state["normalize_components"]:
        raise NoRuleError("with normalize_components=False, a row's answer depended on the rest of its batch")


@rule("DictionaryLearning MiniBatchDictionaryLearning", before="1.2")
def transform_alpha_follows_alpha(model: Record) -> None:
    if model.state["transform_alpha"] is None:
        model.state["transform_alpha"] = 1.0


@rule("NMF", before="1.2", having="components_")
def the_penalty_grows_with_the_features(model: Record) -> None:
    state = model.state
    alpha = state.get("alpha", "deprecated")
    penalised = state.get("regularization", "both")
    if state.get("alpha_W", 0) != 0 or state.get("alpha_H", "same") != "same":
        return
    state["alpha_W"] = 0.0
    if alpha != "deprecated" and penalised in ("both", "deprecated", "transformation"):
        state["alpha_W"] = alpha / state["components_"].shape[1]


@rule("NMF", before="1.3", having="components_")
def the_loss_is_stored_as_a_number(model: Record) -> None:
    chosen = model.state["beta_loss"]
    model.state["_beta_loss"] = {"frobenius": 2, "kullback-leibler": 1, "itakura-saito": 0}.get(chosen, chosen)
    model.state["_n_components"] = len(model.state["components_"])


@rule("_BaseNMF", before="1.6")
def the_default_count_of_components_is_settled(model: Record) -> None:
    if model.state["n_components"] == "warn":
        model.state["n_components"] = None
