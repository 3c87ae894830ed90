"""`pvd draw`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE, NEW_FILE, overwrite_option
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.errors import InputError


@click.command()
@click.argument("inputs", nargs=-1)
@click.option("--rig", "rig_path", type=EXISTING_FILE, help="A rig to add to, if you have one.")
@click.option("--out", default="draw.html", type=NEW_FILE, help="The page.")
@overwrite_option
def command(inputs: tuple[str, ...], rig_path: Path | None, out: Path, overwrite: bool) -> None:
    """Make a page on which to click lines, zones, road points and an ignore mask.

    INPUTS is a camera's rtsp:// address, a picture, or a recording as for `pvd run`. Open the page
    in any browser: it needs no network, and gives the rig's lines for what you draw.
    """
    from polar_vehicle_detection.display.draw import write_drawing_page
    from polar_vehicle_detection.pipeline.looking import look_at
    from polar_vehicle_detection.pipeline.rig import Rig, load_rig

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page's name should end in .html, unlike {out}")
    bare = {"cameras": {"camera": {"kind": "thermal", "rate_hz": 10}}}
    rig = load_rig(rig_path) if rig_path else Rig.model_validate(bare)
    claim(out, overwrite)
    look = look_at(inputs, rig)
    write_drawing_page(out, look.picture, look.title, rig.site, rig.primary if rig_path else None)
    click.echo(f"Open {out.absolute().as_uri()}")
