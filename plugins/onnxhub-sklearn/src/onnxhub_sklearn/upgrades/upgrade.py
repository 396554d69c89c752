"""Upgrades every scikit-learn record of one pickle, or refuses the file with all its causes."""

import sklearn
from sklearn.base import BaseEstimator

from onnxhub import OnnxHubError
from onnxhub.plugins import Pickled, Record, environment_command
from onnxhub_sklearn.admitted import LIBRARIES
from onnxhub_sklearn.releases import OLDEST_INSTALLED, OLDEST_SAVED, version_numbers
from onnxhub_sklearn.upgrades import boosting, composition, decomposition, gaps, predictors, preprocessing, trees
from onnxhub_sklearn.upgrades.names import upgrade_name
from onnxhub_sklearn.upgrades.rules import RULES, NoRuleError, library_bases
from onnxhub_sklearn.upgrades.safety import disarm
from onnxhub_sklearn.upgrades.state import add_new_parameters, check_newer, check_older, check_unversioned
from onnxhub_sklearn.upgrades.widths import add_width

_FAMILIES = (boosting, composition, decomposition, gaps, predictors, preprocessing, trees)
"""Importing them has registered their rules."""
_VERSION = "_sklearn_version"


def upgrade(pickled: Pickled) -> None:
    """Brings the file's records to the installed release, and notes the release that saved them."""
    records = pickled.records()
    stated = {_stated_version(record) for record in records} - {""}
    saved = min(stated, key=version_numbers, default="")
    if saved:
        pickled.releases["scikit-learn"] = saved
    if saved and version_numbers(saved) < OLDEST_SAVED:
        raise _refusal(pickled, saved, ["onnxhub reads its pickles from release 0.20 on"])
    for record in records:
        if record.module.partition(".")[0] in ("sklearn", "imblearn", "scipy", "_loss"):
            upgrade_name(record)
    causes = []
    for record in pickled.records():
        try:
            _upgrade_record(pickled, record, _stated_version(record) or saved)
        except NoRuleError as error:
            causes.append(f"{record.name}: {error}")
    if causes:
        raise _refusal(pickled, saved, causes)
    if saved and saved != sklearn.__version__:
        pickled.notices.append(f"{_both_releases(pickled, saved)}, so its state was upgraded")


def _stated_version(record: Record) -> str:
    """Only the estimators of scikit-learn itself state a version: not their parts, and not their subclasses."""
    if isinstance(record.state, dict):
        return str(record.state.get(_VERSION, ""))
    return ""


def _upgrade_record(pickled: Pickled, record: Record, saved: str) -> None:
    is_foreign = saved not in ("", sklearn.__version__)
    cls = pickled.find(record)
    if cls is None and is_foreign and record.module.startswith("sklearn."):
        raise NoRuleError(f"no rule accounts for the class {record.dotted}")
    if not isinstance(cls, type) or not library_bases(cls) or record.state is None:
        return
    disarm(pickled, cls, record)
    if _stated_version(record):
        record.state[_VERSION] = sklearn.__version__
    if not saved:
        check_unversioned(cls, record)
    elif is_foreign and version_numbers(saved) > version_numbers(sklearn.__version__):
        check_newer(cls, record, version_numbers(saved))
    elif is_foreign:
        _apply_rules(cls, record, version_numbers(saved))
        pickled.notices += [notice for notice in check_older(cls, record) if notice not in pickled.notices]
        if issubclass(cls, BaseEstimator):
            add_new_parameters(cls, record)


def _apply_rules(cls: type, record: Record, saved: tuple[int, ...]) -> None:
    installed = version_numbers(sklearn.__version__)
    due = sorted((rule for rule in RULES if saved < rule.release <= installed), key=lambda rule: rule.release)
    try:
        if saved < (1, 0) and issubclass(cls, BaseEstimator) and record.module.startswith(LIBRARIES):
            add_width(record)
        for rule in due:
            if rule.concerns(cls, record):
                rule.apply(record)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise NoRuleError(f"its state is not what that release saves ({type(error).__name__}: {error})") from error


def _both_releases(pickled: Pickled, saved: str) -> str:
    return f"{pickled.path.name} was saved with scikit-learn {saved}, and this is {sklearn.__version__}"


def _refusal(pickled: Pickled, saved: str, causes: list[str]) -> OnnxHubError:
    lines = [f"  {cause}" for cause in dict.fromkeys(causes)]
    if not saved:
        headline = f"{pickled.path.name} was saved with an earlier scikit-learn, and does not say which:"
        return OnnxHubError("\n".join([headline, *lines, "Convert it in an environment with that release."]))
    if version_numbers(saved) >= OLDEST_INSTALLED:
        advice = "Install onnxhub beside that release, in an environment of its own, and convert it there:"
    else:
        advice = "onnxhub does not run beside that release, so fit the model again with a newer one. To open it:"
    headline = f"{_both_releases(pickled, saved)}, which would not give the same answers:"
    return OnnxHubError("\n".join([headline, *lines, advice, f"  {environment_command(pickled.releases)}"]))
