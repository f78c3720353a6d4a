"""`train`: chooses the kind of training. None is imported before, since each loads torch."""

from sslsdata.outcome import Outcome
from sslsdata.signs.tagger.options import TaggerOptions
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import TrainOptions


def train_model(workspace: Workspace, options: TrainOptions | TaggerOptions) -> Outcome:
    from sslsdata.signs.tagger.train import train_tagger
    from sslsdata.training.no_labels.train import train_without_labels
    from sslsdata.training.supervised import train_with_labels

    if isinstance(options, TaggerOptions):
        return train_tagger(workspace, options)
    return (train_without_labels if options.no_labels else train_with_labels)(workspace, options)
