"""The command line."""

import traceback
from typing import Any

import click

from sslsdata.cli.commands import ALL_COMMANDS
from sslsdata.cli.common import say
from sslsdata.error_log import keep_traceback
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.runner.attempt import gpu_fault

_EXTRAS = {
    **dict.fromkeys(("torch", "transformers", "safetensors", "tokenizers", "sacrebleu", "rapidfuzz"), "models"),
    "ray": "ray",
    "pose_format": "pose",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except (SslsdataError, OSError) as error:
            message, status = str(error), 2 if isinstance(error, UsageError) else 1
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and (extra := _EXTRAS.get(str(error.name))):
                message, status = f'This needs {error.name}. In the sslsdata folder, run: pip install ".[{extra}]"', 2
            elif fault := gpu_fault(error):
                message, status = str(fault), 1
            else:
                workspace = ctx.meta.get("workspace")
                where = keep_traceback(traceback.format_exc(), workspace.log if workspace else None)
                message, status = f"unexpected {type(error).__name__}: {error}\n{where}", 1
        say(f"Error: {message}", err=True)
        raise SystemExit(status)


@click.group(
    cls=_Commands,
    commands=ALL_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="sslsdata")
def main() -> None:
    """Cut long, captioned sign-language videos into video-sentence pairs.

    Start with `sslsdata segment-corpus VIDEOS`, or with `sslsdata demo` if you have no video at hand.
    """
