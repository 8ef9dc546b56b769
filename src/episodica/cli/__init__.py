"""The `episodica` command. Only the command that is named is built, so that the others cost no import."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

from episodica.errors import EpisodicaError, InputError, unknown_name
from episodica.studies import FAMILIES, Study, all_studies

_HEADINGS = ("Simulate", "Analyse", "Data and tools")
_FAMILIES = FAMILIES | {"fetch": "Download the papers' public data."}


def _version() -> str:
    from importlib.metadata import version

    return version("episodica")


def commands() -> dict[str, tuple[str, str, Callable[[], Any]]]:
    """Return, by each command's words, its heading, its summary and how to get its function."""

    def command_of(study: Study) -> Any:
        return resolve_name("episodica.cli.study:study_command")(study)

    found = {s.command: (s.heading, s.summary, partial(command_of, s)) for s in all_studies().values()}
    tools = {
        "check": ("Say what a file or folder holds and what is wrong with it.", "cli.check:command"),
        "designs": ("List the built-in experiments, or copy one to edit.", "studies.experiment.designs:command"),
        "fetch testing-effect": ("The paired-associate experiments of Chen et al. (2025).", "cli.fetch:testing_effect"),
        "fetch catfr": ("The categorised free-recall patients of Kragel et al. (2021).", "cli.fetch:catfr"),
    }
    for words, (summary, name) in tools.items():
        found[words] = (_HEADINGS[-1], summary, partial(resolve_name, f"episodica.{name}"))
    return dict(sorted(found.items()))


def build_app(arguments: Sequence[str] = ()) -> App:
    """Return the command line. Commands are listed by their summaries, and one in `arguments` brings its own help."""
    app = App(
        name="episodica",
        help="Simulate, fit and decode episodic memory.\n\nExample: `episodica teach --size small --runs 4`",
        version=_version,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    groups = {heading: Group(heading, sort_key=order) for order, heading in enumerate(_HEADINGS)}
    for command, (heading, summary, function) in commands().items():
        words, parent, group = command.split(), app, groups.setdefault(heading, Group(heading))
        if len(words) > 1:
            if words[0] not in app:
                about = f"{_FAMILIES.get(words[0], '')}\n\nExample: `episodica {command} --out FOLDER`"
                app.command(App(name=words[0], help=about, group=group))
            parent = app[words[0]]
        shown: dict[str, Any] = {"name": words[-1]} | ({"group": group} if parent is app else {})
        if list(arguments[: len(words)]) == words:
            parent.command(function(), **shown)
        elif parent is app or words[0] in arguments[:1]:
            parent.command(App(help=summary, **shown))
    _check_name(arguments, [command.split() for command in commands()])
    return app


def _check_name(given: Sequence[str], known: Sequence[Sequence[str]]) -> None:
    names = dict.fromkeys(words[0] for words in known if words)
    if names and given and not given[0].startswith("-"):
        if given[0] not in names:
            raise unknown_name("command", given[0], names)
        _check_name(given[1:], [words[1:] for words in known if words[0] == given[0]])


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status: 0, 1 if the run failed, 2 for a user's error, 130 if stopped."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # libraries address these to programmers
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            status = build_app(arguments)(list(arguments), exit_on_error=False, print_error=False, verbose=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except SystemExit as request:
        if request.code != 130:  # cyclopts' answer to Ctrl-C
            return request.code if isinstance(request.code, int) else int(bool(request.code))
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if os.environ.get("EPISODICA_DEBUG"):
            raise
        _say("error", _explain(error))
        return 2 if isinstance(error, InputError | CycloptsError) else 1
    _say("stopped", "finished tasks are kept. Run the same command to go on.")
    return 130


def main() -> None:
    """Run the command that started this process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster's warning stops us as Ctrl-C does
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # workers use the cores, and threads crawl on busy ones
    gc.set_threshold(1_000_000)  # imports and figures make many objects and little garbage
    status = run(sys.argv[1:])
    gc.freeze()  # or they are all walked again on the way out
    sys.exit(status)


def _explain(error: Exception) -> str:
    if isinstance(error, UnusedCliTokensError):
        return (
            f"this command has no use for {' '.join(error.unused_tokens or ())}. A settings file goes after --config, "
            "and a list has commas between its values, and no spaces."
        )
    if isinstance(error, EpisodicaError | CycloptsError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory. Try fewer --workers or a smaller input; finished tasks are kept."
    return (
        f"{type(error).__name__}: {error}\nThis is a fault in Episodica. "
        "To report it, run the command again with EPISODICA_DEBUG=1 and include what it prints."
    )


def _say(kind: str, message: object) -> None:
    print(f"{kind}: " + str(message).strip().replace("\n", "\n" + " " * (len(kind) + 2)), file=sys.stderr)
