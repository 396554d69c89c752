"""What the user's request and the targets' ceilings come to."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import onnx
import onnxruntime

from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.ir.schemas import EXTENSIONS, ML
from onnxhub.options import Options
from onnxhub.targets import kernels
from onnxhub.targets.profiles import RELEASES, Target, find_target

DEFAULT, LOWEST = 21, 7


@dataclass(frozen=True)
class Plan:
    opset: int
    extra: Mapping[str, int]
    targets: tuple[Target, ...] = ()

    def ceiling(self, domain: str) -> int | None:
        return min((target.ceilings[domain] for target in self.targets if domain in target.ceilings), default=None)

    def version(self, domain: str) -> int:
        """0 if the domain may not be used."""
        if not domain:
            return self.opset
        if domain in self.extra:
            return self.extra[domain]
        beside = max(ml for _, _, opset, ml, *_ in onnx.helper.VERSION_TABLE if opset <= self.opset)
        wanted = min(beside, 5) if domain == ML else 0 if domain == EXTENSIONS else 1
        ceiling = self.ceiling(domain)
        return wanted if ceiling is None else min(wanted, ceiling)

    def has(self, quirk: str) -> bool:
        return any(quirk in target.quirks for target in self.targets)

    def gaps(self, name: str, since: int) -> frozenset[str]:
        """The dtypes that some target lacks for this version of an op. So does the runtime that verifies the file."""
        releases = {onnxruntime.__version__, *(target.kernels for target in self.targets if target.kernels)}
        stated = (target.missing_dtypes.get(name, ()) for target in self.targets)
        return frozenset[str]().union(*(kernels.gaps(release, name, since) for release in releases), *stated)

    @property
    def title(self) -> str:
        names = ", ".join(target.name for target in self.targets)
        return f"{names} (opset {self.opset})" if names else f"opset {self.opset}"

    def ir_version(self, opsets: Mapping[str, int]) -> int:
        table = onnx.helper.VERSION_TABLE
        lowest = min(ir for _, ir, opset, ml, *_ in table if opset >= opsets[""] and ml >= opsets.get(ML, 1))
        return min([lowest, *(target.ir_version for target in self.targets if target.ir_version)])


@functools.cache
def newest() -> int:
    """The highest opset that the installed onnxruntime loads."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    for opset in range(onnx.defs.onnx_opset_version(), DEFAULT, -1):
        header = f'<ir_version: {Plan(opset, {}).ir_version({"": opset})}, opset_import: ["" : {opset}]>'
        model = onnx.parser.parse_model(f"{header} g (float[1] x) => (float[1] y) {{ y = Relu(x) }}")
        try:
            onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception:
            continue
        return opset
    return DEFAULT


def make_plan(options: Options) -> Plan:
    targets = tuple(map(find_target, options.target))
    opset = options.opset or min([DEFAULT, *(t.opset or t.ceilings.get("", DEFAULT) for t in targets)])
    if (opset < LOWEST and opset not in (target.opset for target in targets)) or (opset > DEFAULT and opset > newest()):
        raise UsageError(
            f"opset {opset} is out of range: use {LOWEST} to {newest()}, the newest that onnxruntime loads here"
        )
    if options.extra_opset.get(ML, 1) > (most := max(ml for _, ml, _ in RELEASES.values())):
        raise UsageError(f"{ML} {options.extra_opset[ML]} is out of range: use 1 to {most}")
    for target in targets:
        for domain, version in {"": opset, **options.extra_opset}.items():
            if version > (ceiling := target.ceilings.get(domain, version)):
                limit = f"stops at {domain or 'opset'} {ceiling}" if ceiling else f"has no {domain}"
                raise OnnxHubError(
                    f"the target {target.name} {limit}: drop it, or the request for {domain or 'opset'} {version}"
                )
    return Plan(opset, options.extra_opset, targets)
