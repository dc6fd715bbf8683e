"""The command group. Commands import the library only when they run, so that help is instant."""

import atexit
import gc
import sys
from typing import Any

import click

from keras_w3 import __version__
from keras_w3.cli.annotate import annotate
from keras_w3.cli.evaluate import evaluate
from keras_w3.cli.export import export
from keras_w3.cli.fit import fit
from keras_w3.cli.inspect import inspect
from keras_w3.cli.segment import segment
from keras_w3.cli.suggest import suggest
from keras_w3.cli.terminal import show_library_messages, with_flags
from keras_w3.errors import DivergedError, InputError, UsageError
from keras_w3.startup import configure_tensorflow

# Shells give this exit status to a process that Ctrl-C has ended.
INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (InputError, DivergedError) as error:
            click.echo(with_flags(f"Error: {error}", self), err=True)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except MemoryError:
            click.echo(
                "Error: the computer ran out of memory. Cut the images into smaller ones.", err=True
            )
            sys.exit(1)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"Error: {error}. Check the path, its permissions and free space.", err=True)
            sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[annotate, inspect, fit, suggest, segment, evaluate, export],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="keras-w3")
def main() -> None:
    """Find and measure the cells in microscopy images, even where they touch.

    Start with "keras-w3 segment my_images/", which needs no training. If the result is not good
    enough, outline some cells and train a model with "annotate" or "fit". For the options of a
    command, run "keras-w3 COMMAND --help".
    """
    # With Python's defaults, a short run spends a tenth of its time looking for garbage among the
    # libraries, both while they are imported and at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    configure_tensorflow()
    show_library_messages(main)
