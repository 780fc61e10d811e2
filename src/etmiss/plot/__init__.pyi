from ._discriminant import chi as chi
from ._discriminant import roc as roc
from ._events import cutflow as cutflow
from ._events import weights as weights
from ._scans import cls_scan as cls_scan
from ._scans import likelihood_scan as likelihood_scan
from ._style import new_axes as new_axes
