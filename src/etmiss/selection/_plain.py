"""A shortcut round awkward's broadcasting, which costs as much as a cut on 100,000 events."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np
from awkward.contents import ListOffsetArray, NumpyArray


def apply(ufunc: Callable[..., Any], *values: Any) -> Any:
    """``ufunc(*values)``, straight on the numbers where one array meets only constants."""
    arrays = [value for value in values if not np.isscalar(value)]
    if len(arrays) != 1 or not isinstance(arrays[0], ak.Array):
        return ufunc(*values)
    layout = arrays[0].layout
    leaf = layout.content if isinstance(layout, ListOffsetArray) else layout
    if not isinstance(leaf, NumpyArray) or not isinstance(leaf.data, np.ndarray):
        return ufunc(*values)
    if leaf is not layout:  # a slice of events shares the numbers of all the others
        layout = layout.to_ListOffsetArray64(True)
        leaf = layout.content[: layout.offsets[-1]]
    result = NumpyArray(ufunc(*(value if np.isscalar(value) else leaf.data for value in values)))
    return ak.Array(ListOffsetArray(layout.offsets, result) if layout.is_list else result)
