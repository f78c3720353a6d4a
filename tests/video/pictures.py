import numpy as np

from sslsdata.video.convert import Converter
from sslsdata.video.read import read_arrays
from sslsdata.video.timeline import load_timeline


def read_pictures(path):
    """Each of a video's own pictures in RGB, whatever its rate, as the package decodes it."""
    timeline = load_timeline(path)
    return read_arrays(timeline, np.arange(len(timeline.pts)), Converter(timeline.geometry.displayed_size(), "rgb24"))
