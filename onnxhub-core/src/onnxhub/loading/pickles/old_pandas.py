"""Brings what pandas 1.x pickled into forms that today's pandas reads, and that need no trust."""

import datetime
import zoneinfo

from onnxhub.loading.pickles.records import Pickled, Record

_NANOSECONDS = 10
"""NumPy's number for the only unit of pandas 1.x."""


def without_partial_blocks(pickled: Pickled) -> None:
    """pandas 1.3 makes each block by calling a `partial`, and no object of a file is ever called.

    The blocks become the manager's state, as 1.2 wrote them. Every release reads that, so another Python gets it too.
    """
    for record in pickled.records("pandas"):
        match record.name, record.args:
            case "BlockManager", (tuple(blocks) | list(blocks), axes, *_) if blocks and all(map(_is_partial, blocks)):
                parts = [{"values": block.args[0], "mgr_locs": block.args[1]} for block in blocks]
                record.kind, record.args = "instance", ()
                record.state = (axes, [], [], {"0.14.1": {"axes": axes, "blocks": parts}})


def _is_partial(block: object) -> bool:
    match block:
        case Record(callee=Record(dotted="functools.partial", args=(Record(name="new_block"),)), args=(_, _)):
            return True
    return False


def without_pytz(pickled: Pickled) -> None:
    """pandas 1.x took its zones from pytz, which may be absent."""
    for record in pickled.records("pytz"):
        match record.dotted, record.kind, record.args:
            case "pytz._UTC", "call", ():
                record.replace(datetime.UTC)
            case "pytz._p", "call", (str(zone), *_):
                record.replace(zoneinfo.ZoneInfo(zone))
            case "pytz.FixedOffset", "call", (int(minutes),):
                record.replace(datetime.timezone(datetime.timedelta(minutes=minutes)))


def upgrade_pandas(pickled: Pickled) -> None:
    for record in pickled.records("pandas"):
        match record.dotted, record.kind, record.args:
            case "pandas._libs.tslibs.timestamps.Timestamp", "call", (int(value), _, zone):
                record.name, record.args = "_unpickle_timestamp", (value, None, zone, _NANOSECONDS)
            case "pandas._libs.tslibs.timestamps._unpickle_timestamp", "call", (value, _, zone):
                record.args = (value, None, zone, _NANOSECONDS)
            case "pandas.core.arrays.string_.StringDtype", "instance", () if not record.state:
                record.kind, record.args = "call", ("python",)
