import pytest


@pytest.fixture(scope="session")
def simulate():
    pytest.importorskip("pythia8mc")
    pytest.importorskip("fastjet")
    from etmiss import simulate

    return simulate


@pytest.fixture
def lhe_text():
    """u ū → e⁺e⁻ at 13 TeV, back to back at 45 GeV, with weights in pb."""

    def text(weights):
        event = """<event>
4 1 {} 90.0 0.0078 0.118
2 -1 0 0 501 0 0 0 45 45 0 0 9
-2 -1 0 0 0 501 0 0 -45 45 0 0 9
11 1 1 2 0 0 45 0 0 45 0 0 9
-11 1 1 2 0 0 -45 0 0 45 0 0 9
</event>
"""
        init = "<init>\n2212 2212 6500 6500 0 0 0 0 -4 1\n2.0 0.1 4.0 1\n</init>\n"
        events = "".join(map(event.format, weights))
        return f'<LesHouchesEvents version="1.0">\n{init}{events}</LesHouchesEvents>\n'

    return text
