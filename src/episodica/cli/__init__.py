"""The `episodica` command. Each subcommand is the function `command` of a module that is imported only when used."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

from episodica.errors import EpisodicaError, InputError, unknown_name

_COMMANDS = {
    "Simulate": {
        "teach": "Simulate retrieval practice and sleep in the TEACH model.",
        "abac": "Run the AB-AC interference benchmark on a hippocampus model.",
        "practice": "Simulate retrieval practice against restudy.",
        "experiment": "Simulate an experiment of your own design.",
        "simulate": "Let the network take a task as a participant.",
        "calibrate": "Fit the network's settings to people's data.",
        "view": "Watch a network's activity in a browser.",
    },
    "Analyse": {
        "fit": "Fit learning models to paired-associate choices.",
        "recover": "Check that parameters and models can be recovered, and estimate power.",
        "recall": "Score free recall and its clustering.",
        "decode": "Decode content and context from intracranial EEG.",
    },
    "Data and tools": {
        "check": "Say what a file or folder holds and what is wrong with it.",
        "synth": "Write synthetic input with a planted truth.",
        "fetch": "Download the papers' public data.",
        "sweep": "Run any study over a grid or a random sample of settings.",
    },
}
_SUBCOMMANDS = {
    "simulate": {"associates": "Learn word pairs, for `fit`.", "recall": "Recall lists freely, for `recall`."},
    "synth": {
        "associates": "Paired-associate trials, for `fit`.",
        "recall": "Free-recall lists, for `recall`.",
        "ieeg": "A BIDS folder of intracranial EEG, for `decode`.",
    },
    "fetch": {
        "testing-effect": "The paired-associate experiments of Chen et al. (2025).",
        "catfr": "The categorised free-recall patients of Kragel et al. (2021).",
    },
}


def _version() -> str:
    from importlib.metadata import version

    return version("episodica")


def build_app(arguments: Sequence[str] = ()) -> App:
    """Return the command line. Commands are listed by their summaries, and one in `arguments` brings its own help."""
    app = App(
        name="episodica",
        help="Simulate, fit and decode episodic memory.\n\nExample: `episodica teach --size small --runs 4`",
        version=_version,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    _check_name(arguments[:1], [name for commands in _COMMANDS.values() for name in commands])
    for order, (heading, commands) in enumerate(_COMMANDS.items()):
        group = Group(heading, sort_key=order)
        for place, (name, summary) in enumerate(commands.items()):
            chosen = name in arguments[:1]
            if name not in _SUBCOMMANDS:
                shown = None if chosen else summary
                app.command(f"episodica.cli.{name}:command", name=name, help=shown, group=group, sort_key=place)
                continue
            example = f"Example: `episodica {name} {next(iter(_SUBCOMMANDS[name]))} --out FOLDER`"
            parent = App(name=name, help=f"{summary}\n\n{example}", group=group, sort_key=place)
            app.command(parent)
            if chosen:
                _check_name(arguments[1:2], list(_SUBCOMMANDS[name]))
                for child, about in _SUBCOMMANDS[name].items():
                    module = f"episodica.cli.{name}_{child.replace('-', '_')}"
                    parent.command(f"{module}:command", name=child, help=None if child in arguments[1:2] else about)
    return app


def _check_name(given: Sequence[str], known: Sequence[str]) -> None:
    if given and not given[0].startswith("-") and given[0] not in known:
        raise unknown_name("command", given[0], known)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status: 0, 1 if the run failed, 2 for a user's error, 130 if stopped."""
    try:
        with warnings.catch_warnings():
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
    sys.exit(run(sys.argv[1:]))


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
