"""Write manifests/CORPUS.json from the tables as their makers distribute them."""

import json
from pathlib import Path

import click

from sslsdata.corpus.benchmarks.manifests import BENCHMARKS, describe
from sslsdata.errors import SslsdataError
from sslsdata.records import SPLITS

MANIFESTS = Path(__file__).resolve().parents[1] / "manifests"


@click.command(help=__doc__)
@click.argument("corpus", type=click.Choice(list(BENCHMARKS)))
@click.argument("root", type=click.Path(exists=True, path_type=Path))
def main(corpus: str, root: Path) -> None:
    try:
        manifest = describe(corpus, root)
    except SslsdataError as error:
        raise click.ClickException(str(error)) from None
    if missing := [split for split in SPLITS if split not in manifest]:
        raise click.ClickException(f"{root} lacks the table of {', '.join(missing)}. A manifest needs all three")
    path = MANIFESTS / f"{corpus}.json"
    path.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    click.echo(f"Wrote {path}: {sum(table['rows'] for table in manifest.values()):,} rows")


if __name__ == "__main__":
    main()
