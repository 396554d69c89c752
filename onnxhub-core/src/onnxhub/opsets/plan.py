"""What the user's request and the targets' limits come to: the opsets, ops and dtypes that a file may hold."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import onnx
import onnxruntime

from onnxhub.context import OriginalFile
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.ir.schemas import EXTENSIONS, ML, WRITTEN, Signature
from onnxhub.ir.types import DType, dtype_name
from onnxhub.opsets.dtypes import main_variable
from onnxhub.options import Options
from onnxhub.targets import kernels
from onnxhub.targets.profiles import Target, find_target
from onnxhub.targets.quirks import Quirk

DEFAULT, LOWEST = 21, 7

_ONNX_RELEASES = [(ir_version, opset, ml) for _, ir_version, opset, ml, *_ in onnx.helper.VERSION_TABLE]
"""The versions that were released together."""


@dataclass(frozen=True)
class Plan:
    """What a graph is lowered to."""

    opset: int
    extra: Mapping[str, int]
    """The versions of other domains that the user asked for."""
    targets: tuple[Target, ...] = ()
    keeps_int8: bool = False
    """Whether int8 weights must stay so, even where a runtime is inexact with them."""

    @property
    def title(self) -> str:
        """How messages name it."""
        if not self.targets:
            return f"opset {self.opset}"
        names = ", ".join(target.name for target in self.targets)
        return f"{names} (opset {self.opset})"

    @property
    def is_for_onnxruntime(self) -> bool:
        """Whether the file need run only on onnxruntime, from 1.0 on."""
        return all(target.name.startswith("onnxruntime:") for target in self.targets)

    def ceiling(self, domain: str) -> int | None:
        """The highest version of the domain that every target takes, or None if none sets a limit."""
        return min((target.ceilings[domain] for target in self.targets if domain in target.ceilings), default=None)

    def version(self, domain: str) -> int:
        """The version in which to write a domain, or 0 if it may not be used."""
        if not domain:
            return self.opset
        if domain in self.extra:
            return self.extra[domain]
        if domain == EXTENSIONS:
            return 0  # it needs a library of its own, so it must be asked for
        wanted = 1
        if domain == ML:
            released_beside = max(ml for _, opset, ml in _ONNX_RELEASES if opset <= self.opset)
            wanted = min(released_beside, WRITTEN[ML])
        ceiling = self.ceiling(domain)
        return wanted if ceiling is None else min(wanted, ceiling)

    def keeping(self, original: OriginalFile) -> Plan:
        """With what a source that is ONNX itself has settled."""
        return replace(self, extra={**self.extra, **original.opsets}, keeps_int8=original.keeps_int8)

    def ir_version(self, opsets: Mapping[str, int]) -> int:
        """The lowest IR version that has these opsets, or a target's highest if that is lower."""
        lowest = min(ir for ir, opset, ml in _ONNX_RELEASES if opset >= opsets[""] and ml >= opsets.get(ML, 1))
        return min([lowest, *(target.ir_version for target in self.targets if target.ir_version)])

    def has(self, quirk: Quirk) -> bool:
        """Whether some target has this quirk."""
        return any(quirk in target.quirks for target in self.targets)

    def has_op(self, name: str) -> bool:
        """Whether every target has this op, in some dtype."""
        for target in self.targets:
            if name in target.missing_ops or (target.only_ops is not None and name not in target.only_ops):
                return False
        return True

    def has_kernel(self, signature: Signature, dtype: DType) -> bool:
        """Whether every target runs this op in this dtype. So must the runtime that verifies the file."""
        name = signature.schema.name
        if not self.has_op(name):
            return False
        variable = main_variable(signature)
        if variable is None:
            return True
        if dtype not in signature.allowed[variable]:
            return False
        type_name = dtype_name(dtype)
        releases = {onnxruntime.__version__}
        for target in self.targets:
            if type_name in target.missing_dtypes.get(name, ()):
                return False
            if target.only_ops is not None and type_name not in target.only_ops[name]:
                return False
            if target.kernels:
                releases.add(target.kernels)
        since = signature.schema.since_version
        return not any(type_name in kernels.gaps(release, name, since) for release in releases)


@functools.cache
def newest() -> int:
    """The highest opset that the installed onnxruntime loads."""
    candidates = range(onnx.defs.onnx_opset_version(), DEFAULT, -1)
    return next(filter(_runtime_loads, candidates), DEFAULT)


def _runtime_loads(opset: int) -> bool:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    ir_version = Plan(opset, {}).ir_version({"": opset})
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g (float[1] x) => (float[1] y) {{ y = Relu(x) }}")
    try:
        onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception:
        return False
    return True


def make_plan(options: Options) -> Plan:
    """The plan for these options. Refuses a request that is out of range, or that a target does not take."""
    targets = tuple(map(find_target, options.target))
    preferred = [target.opset or target.ceilings.get("", DEFAULT) for target in targets]
    opset = options.opset or min([DEFAULT, *preferred])

    too_old = opset < LOWEST and all(opset != target.opset for target in targets)
    if too_old or (opset > DEFAULT and opset > newest()):
        raise UsageError(
            f"opset {opset} is out of range: use {LOWEST} to {newest()}, the newest that onnxruntime loads here"
        )
    if options.extra_opset.get(ML, 1) > WRITTEN[ML]:
        raise UsageError(f"{ML} {options.extra_opset[ML]} is out of range: use 1 to {WRITTEN[ML]}")
    for target in targets:
        _check_request(target, {"": opset, **options.extra_opset})
    return Plan(opset, options.extra_opset, targets)


def _check_request(target: Target, versions: Mapping[str, int]) -> None:
    for domain, version in versions.items():
        title = domain or "opset"
        ceiling = target.ceilings.get(domain, version)
        if version > ceiling == 0:
            limit = f"has no {domain}"
        elif version > ceiling:
            limit = f"stops at {title} {ceiling}"
        elif not domain and version < (target.lowest_opset or 0):
            limit = f"starts at opset {target.lowest_opset}"
        else:
            continue
        raise OnnxHubError(f"the target {target.name} {limit}: drop it, or the request for {title} {version}")
