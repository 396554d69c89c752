"""Names the first axes of a network's inputs. Two get one name only if the network pairs their rows."""

import re
from collections.abc import Iterable, Mapping, Sequence


def name_batch_axes(
    inputs: Sequence[str], paired: Iterable[Iterable[str]], sample_rows: Mapping[str, int]
) -> dict[str, str]:
    """The name of each input's first axis: `N` for the first input and those tied to it, and `NAME_dim0` for others.

    A runtime takes axes of one name to be equally long, and may fail when they are not. `paired` holds the groups of
    inputs that meet row by row somewhere in the network. Inputs whose lengths differ in the sample are never tied.
    """
    group_of = {name: {name} for name in inputs}
    for names in paired:
        joined = {member for name in names if name in group_of for member in group_of[name]}
        group_of.update(dict.fromkeys(joined, joined))
    axes = {}
    for name in inputs:
        tied = [other for other in inputs if other in group_of[name]]
        leader = next(other for other in tied if sample_rows.get(other) == sample_rows.get(name))
        if leader == inputs[0]:
            axes[name] = "N"
        else:
            axes[name] = re.sub(r"\W", "_", leader.removesuffix(":0")) + "_dim0"
    return axes
