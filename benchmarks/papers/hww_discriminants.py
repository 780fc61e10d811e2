"""The discriminants that hww.py compares. Each maps two samples to a score for every event.

Whatever is learned from simulation is learned from other events than those that it scores.
"""

import functools

import hist
import numpy as np
from _mem_events import part
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from etmiss import kinematics, mem

# Far below the spread of log χ, and ten times faster than the default.
RTOL = 0.03
FOLDS = 5


def chi(method, events, recoils=(None, None)):
    factories = mem.processes.higgs_ww, mem.processes.ww
    signal, background = (make(recoil=r) for make, r in zip(factories, recoils, strict=True))
    discriminant = mem.Discriminant(
        signal=signal, backgrounds=[background], method=method, rtol=RTOL
    )
    return discriminant(*events)


def plain(method, recoil, samples):
    return [chi(method, events, (recoil, recoil)).log_chi.to_numpy() for events in samples]


def recoil_pt(events):
    visible, met = events
    return (met + (visible["l+"] + visible["l-"]).to_Vector2D()).pt.to_numpy()


def with_recoil_histograms(samples):
    halves = slice(0, None, 2), slice(1, None, 2)
    axis = hist.axis.Variable([0, *np.geomspace(2, 300, 20)])
    scores = [np.empty(len(met)) for _, met in samples]
    for scored, other in (halves, halves[::-1]):
        recoils = [hist.Hist(axis).fill(recoil_pt(events)[other]) for events in samples]
        for score, events in zip(scores, samples, strict=True):
            score[scored] = chi("integral", part(events, scored), recoils).log_chi
    return scores


def variables(events):
    visible, met = events
    a, b = visible.values()
    both = a + b
    pairs = [
        (a.pt, b.pt),
        (abs(a.eta), abs(b.eta)),
        (kinematics.transverse_mass(a, met), kinematics.transverse_mass(b, met)),
    ]
    columns = [both.mass, kinematics.transverse_mass((a, b), met), abs(a.deltaphi(b))]
    columns += [both.pt, abs(both.rapidity), abs(a.deltaeta(b)), met.pt, abs(both.deltaphi(met))]
    columns += [extreme(*pair) for pair in pairs for extreme in (np.maximum, np.minimum)]
    return np.column_stack([*map(np.asarray, columns), recoil_pt(events)])


def labelled(samples):
    features = [variables(events) for events in samples]
    return np.vstack(features), np.repeat([True, False], [len(x) for x in features])


def boosted_trees(samples, extra=()):
    """14 kinematic variables, the recoil's pT, and any further scores."""
    features, is_signal = labelled(samples)
    features = np.column_stack([features, *(np.concatenate(pair).clip(-50, 50) for pair in extra)])
    trees = HistGradientBoostingClassifier(learning_rate=0.05, max_iter=500, random_state=1)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=1)
    scores = cross_val_predict(trees, features, is_signal, cv=folds, method="decision_function")
    return scores[is_signal], scores[~is_signal]


def cuts(samples):
    """Whether m_ll, M_T and Δφ are inside the box with the best s/√b on the other folds."""
    features, is_signal = labelled(samples)
    features, passed = features[:, :3], np.zeros(len(features))
    edges = [np.arange(0, 101, 2.5), np.arange(0, 161, 2.5), np.linspace(0, np.pi + 1e-9, 17)]
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=1).split(
        passed, is_signal
    ):
        counts = []
        for kind in (True, False):
            below = np.histogramdd(features[train][is_signal[train] == kind], edges)[0]
            below = below.cumsum(0).cumsum(1).cumsum(2)
            counts.append(below[:, :, None] - below[:, None])  # M_T is cut from both sides
        merit = counts[0] / np.sqrt(np.maximum(counts[1], 10))
        mass, high, low, angle = np.add(np.unravel_index(merit.argmax(), merit.shape), 1)
        upper = [edges[0][mass], edges[1][high], edges[2][angle]]
        passed[test] = (features[test] < upper).all(axis=1) & (features[test, 1] >= edges[1][low])
    return passed[is_signal], passed[~is_signal]


OTHERS = {
    "Integral": functools.partial(plain, "integral", None),
    "Integral, analytic recoil": functools.partial(plain, "integral", "analytic"),
    "Integral, recoil histograms": with_recoil_histograms,
    "Boosted trees": boosted_trees,
    "Cuts": cuts,
}
