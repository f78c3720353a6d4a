"""The report, reviewers' decisions, samples and evaluation."""
