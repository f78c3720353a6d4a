from sslsdata.features.backbone import ExtractOptions  # noqa: F401
