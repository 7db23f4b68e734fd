"""``cvxmargin verify``."""

import click

from ..exact import certificate

_MALFORMED = 2


@click.command("verify")
@click.argument("file")
@click.pass_context
def command(context: click.Context, file: str) -> None:
    """Check a certificate in exact arithmetic.

    FILE comes from solve --exact --save. The checker shares no code with the solvers.
    """
    status, verdict = certificate.verify(file)
    click.echo(verdict, err=status == _MALFORMED)
    context.exit(status)
