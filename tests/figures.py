"""Reading a figure back from Matplotlib."""

from matplotlib.text import Text


def assert_tidy(figure):
    """No panel, legend or caption overlaps another, or leaves the page."""
    parts = [*figure.axes, *figure.subfigs[0].legends, *figure.texts]
    boxes = [part.get_tightbbox().padded(-1) for part in parts]
    for at, box in enumerate(boxes):
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), parts[at]
        assert not box.count_overlaps(boxes[:at]), parts[at]


def line(axes, label):
    return next(each for each in axes.lines if each.get_label().startswith(label)).get_xydata().T


def points(axes):
    return axes.collections[0].get_offsets().data.T


def words(axes):
    return " ".join(text.get_text() for text in axes.figure.figure.findobj(Text))
