"""`pvd init`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING, NEW_FILE, overwrite_option
from polar_vehicle_detection.io.outputs import claim_output


@click.command()
@click.argument("bag", type=EXISTING)
@click.option("--out", type=NEW_FILE, help="The rig file to write. By default it is printed.")
@click.option("--layout", help="A polarimeter's analyser angles, such as 90,45,135,0.")
@overwrite_option
def command(bag: Path, out: Path | None, layout: str | None, overwrite: bool) -> None:
    """Draft a rig file from a BAG's topics and first frames.

    The draft's comments say what was guessed, and what is left to fill in.
    """
    from polar_vehicle_detection.diagnosis.draft import draft_rig
    from polar_vehicle_detection.polarimetry.layout import checked_layout

    draft = draft_rig(bag, checked_layout(layout) if layout else None)
    if out is None:
        click.echo(draft, nl=False)
    else:
        claim_output(out, overwrite).write_text(draft, encoding="utf-8")
        click.echo(f"Wrote {out}. Read its comments, then run `pvd check` on it and the bag.")
