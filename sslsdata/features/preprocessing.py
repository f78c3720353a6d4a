from sslsdata.features.backbone import PLAIN, View, count_frames, displayed_size  # noqa: F401
