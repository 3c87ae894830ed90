"""`pvd init`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING, NEW_FILE, overwrite_option
from polar_vehicle_detection.cli.options.outputs import claim


@click.command()
@click.argument("recording", type=EXISTING)
@click.option("--out", type=NEW_FILE, help="The rig file to write. By default it is printed.")
@click.option("--layout", help="A polarimeter's analyser angles, such as 90,45,135,0.")
@overwrite_option
def command(recording: Path, out: Path | None, layout: str | None, overwrite: bool) -> None:
    """Draft a rig file from the first frames of a RECORDING: a bag, a folder or a video.

    The draft's comments say what was guessed, and what is left to fill in.
    """
    from polar_vehicle_detection.diagnosis.draft import draft_rig
    from polar_vehicle_detection.diagnosis.draft_pictures import draft_rig_for_pictures
    from polar_vehicle_detection.io.bags.reader import is_bag
    from polar_vehicle_detection.polarimetry.layout import checked_layout

    drafter = draft_rig if is_bag(recording) else draft_rig_for_pictures
    draft = drafter(recording, checked_layout(layout) if layout else None)
    if out is None:
        click.echo(draft, nl=False)
    else:
        claim(out, overwrite).write_text(draft, encoding="utf-8")
        click.echo(f"Wrote {out}. Read its comments, then run `pvd check` on it and the recording.")
