"""The command line. Each command imports its work late, which keeps `--help` quick."""

import atexit
import gc
import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import click

from kitaru2tracegrad import __version__
from kitaru2tracegrad.cli import (
    cat,
    diff,
    done,
    export,
    init,
    interrupts,
    listing,
    out_of_memory,
    run,
    show,
    terminal,
    verify,
)
from kitaru2tracegrad.cli.output import report_failure
from kitaru2tracegrad.errors import (
    CommandFailed,
    Interruption,
    LocalError,
    UserError,
)
from kitaru2tracegrad.phrases import PROGRAM


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name, resilient_parsing=True), arguments)
        return name, command, arguments

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _naming_failures():  # `--help` and `--version` are printed from here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _naming_failures(), out_of_memory.naming_exhaustion():
            return super().invoke(ctx)


@contextmanager
def _naming_failures() -> Iterator[None]:
    """Click would end each of these with exit code 1, which means a failed check."""
    try:
        yield
    except KeyboardInterrupt:
        raise CommandFailed(Interruption.INTERRUPTED, "stopped by a signal") from None
    except OSError as error:  # Every other file's errors are named where they arise.
        terminal.discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise click.exceptions.Exit from None
        message = f"cannot write to standard output: {error.strerror}"
        remedy = "Send it to a pipe, or to a file that can be written and has room."
        raise CommandFailed(LocalError.WRITE_FAILED, message, remedy=remedy) from None
    except UnicodeEncodeError as error:  # From a file's name, such as a manifest's template.
        if error.encoding == "utf-8":
            raise
        message = f"a name has characters that this locale's encoding ({error.encoding}) lacks"
        remedy = "Set `PYTHONUTF8=1`, or use a UTF-8 locale."
        raise CommandFailed(UserError.USAGE, message, remedy=remedy) from None


def _refuse_repeats(ctx: click.Context, arguments: list[str]) -> None:
    """Click would silently take the last of `--evaluation accuracy --evaluation tone`."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and not option.multiple:
            raise click.UsageError(f"{' or '.join(option.opts)} is given more than once.", ctx)


@click.group(
    cls=Program,
    commands=[
        listing.list_command,
        export.export,
        show.show,
        init.init,
        run.run,
        done.done,
        verify.verify,
        cat.cat,
        diff.diff,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=f"Start with `{PROGRAM} list`. Credentials come from `kitaru login`, or from "
    "KITARU_API_URL and KITARU_API_KEY.",
)
@click.version_option(__version__, prog_name=PROGRAM, message="%(prog)s %(version)s")
def program() -> None:
    """Freeze a judged Kitaru cohort into traces that tracegrad consumes."""


def main() -> None:
    terminal.prepare()
    interrupts.arm()
    # Imports and replies make many objects, and almost no cycles: look rarely, and not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logging.disable()  # Libraries log URLs and session text, unescaped.
    try:
        sys.exit(program(prog_name=PROGRAM, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        terminal.say(*error.format_message().splitlines())
        sys.exit(UserError.USAGE.exit_code)
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else PROGRAM
        failure = CommandFailed(
            UserError.USAGE, error.format_message(), remedy=f"Run `{path} --help`."
        )
    except CommandFailed as error:
        failure = error
    report_failure(failure, as_json="--json" in sys.argv[1:])
    sys.exit(failure.exit_code)
