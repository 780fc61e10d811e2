from ._score import RhoCurves as RhoCurves
from ._score import rho_curves as rho_curves
from ._score import score as score
