from hypothesis import given
from hypothesis import strategies as st

from chainkit.runs.display import build_curves, format_duration, render_status
from chainkit.runs.events import EvaluationCompleted, RunStarted, StageStarted, StepCompleted
from chainkit.runs.plot import render_plot
from tests.runs.support import append_events, make_run


def test_render_plot_draws_decreasing_curve_with_label():
    top, _, bottom, axis = render_plot(
        {"loss": [[(0, 2.0), (4, 1.0)]]}, 30, 4, "epochs"
    ).plain.split("\n")
    assert top.startswith("2.000┤") and top[6] != " " and not top[16:].strip()
    assert bottom.startswith("1.000┤    ") and bottom.endswith(" loss")
    assert axis.endswith("4 epochs")


@given(
    st.lists(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20), min_size=1, max_size=3),
    st.integers(30, 60),
    st.integers(4, 9),
)
def test_render_plot_fits_size_and_labels_every_curve(series, width, height):
    curves_by_name = {f"line{n}": [list(enumerate(values))] for n, values in enumerate(series)}
    text = render_plot(curves_by_name, width, height, "epochs").plain
    assert len(text.split("\n")) == height
    assert max(map(len, text.split("\n"))) <= width
    assert all(name in text for name in curves_by_name)


def test_display_concatenates_stages_and_shows_throughput(project):
    run = make_run(project)
    append_events(run, RunStarted(0, "here"), StepCompleted("one", 9, 3, 5.0, 1, 1))
    append_events(run, EvaluationCompleted("one", 9, 3, {"loss": 1.0, "ulas": 0.5}, True))
    append_events(
        run, StageStarted("two", 0, 30, "cpu", "words"), StepCompleted("two", 3, 1, 2.0, 1500, 125)
    )
    append_events(run, EvaluationCompleted("two", 3, 1, {"loss": 3.0, "ulas": 0.2}, True))
    with run.create_lock(1):
        status_text = render_status(run, run.get_status()).plain
    assert "1,500 words/s on cpu" in status_text
    assert "at most 2 min 5 s left" in status_text
    losses, scores = build_curves(run)
    assert scores == {"ulas": [[(3, 0.5)], [(4, 0.2)]]}
    assert losses == {"train": [[(3, 5.0)], [(4, 2.0)]], "dev": [[(3, 1.0)], [(4, 3.0)]]}
    assert [format_duration(s) for s in (59.6, 3725)] == ["1 min 0 s", "1 h 2 min"]
