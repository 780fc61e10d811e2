"""Cut expressions, event selections and weighted cutflows."""

from etmiss.selection._cutflow import Cutflow, Step, exact_sum
from etmiss.selection._expression import Expression
from etmiss.selection._selection import Selected, Selection

__all__ = ["Cutflow", "Expression", "Selected", "Selection", "Step", "exact_sum"]
