from sslsdata.train import run

Yardstick = run.Metric
dev_yardstick = run.dev_metric
adopt_checkpoint = lambda *given, yardstick_for, **how: run.adopt_checkpoint(*given, metric_for=yardstick_for, **how)  # noqa: E731
