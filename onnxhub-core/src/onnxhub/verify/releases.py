"""Which release saved the model, and which one gave the answers that the file was held to."""

from __future__ import annotations

import sys

from onnxhub.context import ConversionContext, SavedFile
from onnxhub.plugins.hints import environment_command, modules_of
from onnxhub.report import Verification


def with_releases(verification: Verification, context: ConversionContext) -> Verification:
    """Fills both in. Where the saving release gave no answers, it says how to get them."""
    saved = context.saved_file
    if saved is None:
        return verification
    verification.saved_with = dict(saved.releases)
    if verification.status != "not compared":
        for package in [*saved.releases, verification.framework.lower()]:
            if release := _running_release(package, saved):
                verification.compared_with[package] = release
    if saved.releases and (verification.other_releases or not verification.compared_with):
        advice = (
            "to compare with the release that saved it, add --source-python source-env after: "
            f"{environment_command(saved.releases)}"
        )
        if verification.status == "different":
            verification.reason += f"\n  {advice}"
        elif saved.source_modules is None or verification.other_releases:
            context.notice(advice)
    return verification


def _running_release(package: str, saved: SavedFile) -> str:
    for module in modules_of(package, saved.releases.get(package, "")):
        if saved.source_modules is None:
            release = getattr(sys.modules.get(module), "__version__", "")
        else:
            release = saved.source_modules.get(module, "")
        if release:
            return str(release)
    return ""
