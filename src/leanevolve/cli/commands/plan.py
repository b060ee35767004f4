"""`plan`: dry runs. Each workflow that can spend adds its own command to this group."""

import typer

from leanevolve.cli.task import app

plan = typer.Typer(
    help="Show what a run would do and the most that it can cost.", rich_markup_mode=None
)
app.add_typer(plan, name="plan")
