"""The commands for a trained network."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import spikewright
from spikewright.cli.options import OverwriteFile, Plugins
from spikewright.model.errors import InputError
from spikewright.report.units import list_labels

if TYPE_CHECKING:
    from spikewright.runs.schema import EvaluateResult, LifeResult

_PRINTED_CLASSES = 20

Source = Annotated[Path, typer.Argument(metavar="DIR", help="A trained run, or a checkpoint.")]
LabelledSamples = Annotated[
    Path, typer.Argument(help="Labelled data, in any form that train reads.")
]
NewRun = Annotated[
    Path, typer.Option("-o", "--output", metavar="NEW", help="A folder, or a .safetensors file.")
]
Label = Annotated[
    str | None,
    typer.Option(help="The label of all the samples, which then need none of their own."),
]
Place = Annotated[str, typer.Option(help="model, simulator, or a board's serial port.")]
Threshold = Annotated[
    float | None, typer.Option(help="A sample with less confidence is unknown. [default: 0.5]")
]
Each = Annotated[
    Literal["window", "utterance"] | None,
    typer.Option(help="Cut a long recording or log, and take each part as a sample."),
]
OverwriteNetwork = Annotated[bool, typer.Option("--overwrite", help="Replace a network at NEW.")]


def _given(threshold: float | None) -> dict[str, float]:
    return {} if threshold is None else {"threshold": threshold}


def predict(
    folder: Source,
    samples: Annotated[Path, typer.Argument(help=".npy, .npz, a table, images or sounds.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A .npy or .csv file. [default: print]")
    ] = None,
    on: Place = "model",
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Add the columns confidence and unknown.")
    ] = False,
    threshold: Threshold = None,
    each: Each = None,
    hop: Annotated[
        float | None, typer.Option(help="Between windows: seconds of sound, or rows of a log.")
    ] = None,
    overwrite: OverwriteFile = False,
    plugin: Plugins = None,
) -> None:
    """Classify new samples with a trained run."""
    from spikewright.steps.predict import as_csv, save_answers

    if output and (
        output.suffix.lower() not in (".npy", ".csv") or output.resolve() == samples.resolve()
    ):
        raise InputError(
            f"{output} cannot take the labels. Name a .npy or .csv file other than the samples'."
        )
    if each or hop is not None:
        cut = each or "window"
        columns = spikewright.predict(folder, samples, on, each=cut, hop=hop, **_given(threshold))
    elif confidence or threshold is not None:
        columns = spikewright.predict(folder, samples, on, confidence=True, **_given(threshold))
    else:
        columns = {"label": spikewright.predict(folder, samples, on)}
    if output:
        save_answers(columns, output, overwrite=overwrite)
    elif len(columns) == 1:
        print(*columns["label"], sep="\n")
    else:
        print(as_csv(columns).replace("\r\n", "\n"), end="")


def _print_classes(result: LifeResult, output: Path) -> None:
    print(f"{output} has the classes {list_labels(result['labels'])}.", end=" ")
    print(f"Free outputs: {result['free_outputs']}.")


def learn(
    folder: Source,
    samples: LabelledSamples,
    output: NewRun,
    label: Label = None,
    each: Each = None,
    on: Place = "model",
    overwrite: OverwriteNetwork = False,
    plugin: Plugins = None,
) -> None:
    """Write a run that has also learned these samples, with any new labels as new classes."""
    result = spikewright.learn(
        folder, samples, output, labels=label, each=each, on=on, overwrite=overwrite
    )
    change = result["history"][-1]
    new = f" New classes: {list_labels(change['new_classes'])}." if change["new_classes"] else ""
    print(f"Samples learned: {change['samples']:,}.{new}")
    _print_classes(result, output)


def forget(
    folder: Source,
    label: Annotated[str, typer.Argument(help="The class to erase.")],
    output: NewRun,
    on: Place = "model",
    overwrite: OverwriteNetwork = False,
    plugin: Plugins = None,
) -> None:
    """Write a run without one class, whose neurons are free again."""
    _print_classes(spikewright.forget(folder, label, output, on=on, overwrite=overwrite), output)


def _print_scores(result: EvaluateResult) -> None:
    from spikewright.report.tables import Table

    accuracies = result["accuracy_by_class"]
    shown = list(accuracies)
    note = ""
    if len(shown) > _PRINTED_CLASSES:
        shown = sorted(shown, key=accuracies.__getitem__)[:_PRINTED_CLASSES]
        note = f"These are the worst of {len(accuracies):,} classes."
    table = Table(
        "",
        f"Accuracy {result['accuracy']:.2%} on {result['samples']:,} samples",
        ["Class", "Samples", "Accuracy"],
        [[name, result["samples_by_class"][name], f"{accuracies[name]:.1%}"] for name in shown],
        note,
    )
    print(table.as_text())
    if (confidence := result["confidence"]) is None:
        return
    if confidence["known_flagged"] is not None:
        print(f"Unknown: {confidence['known_flagged']:.1%} of the samples of learned classes")
    if confidence["unseen_flagged"] is not None:
        print(
            f"Unknown: {confidence['unseen_flagged']:.1%} of the samples of unseen classes "
            f"({list_labels(confidence['unseen_classes'])}), which all count as wrong"
        )
    if confidence["area_under_roc"] is not None:
        print(f"Area under the ROC, learned against unseen: {confidence['area_under_roc']:.3f}")


def evaluate(
    folder: Source,
    samples: LabelledSamples,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="A .json file. The report shows DIR/evaluate.json."),
    ] = None,
    label: Label = None,
    on: Place = "model",
    threshold: Threshold = None,
    overwrite: OverwriteFile = False,
    plugin: Plugins = None,
) -> None:
    """Score a trained run on labelled samples: by class, and with a confusion matrix."""
    _print_scores(
        spikewright.evaluate(
            folder, samples, output, labels=label, on=on, overwrite=overwrite, **_given(threshold)
        )
    )


def firmware(
    folder: Source,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A folder. [default: DIR/firmware]")
    ] = None,
    threshold: Threshold = None,
    overwrite: OverwriteFile = False,
    plugin: Plugins = None,
) -> None:
    """Write a C driver for the core, the trained state with its labels, and an example."""
    paths = spikewright.write_firmware(folder, output, overwrite=overwrite, **_given(threshold))
    print(*paths, sep="\n")


COMMANDS = (predict, learn, forget, evaluate, firmware)
