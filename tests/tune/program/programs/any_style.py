"""A training program whose ways of printing and saving come from style.json.

Usage: any_style.py X CHECKPOINT_DIR. Each file that it saves holds the number of its epoch.
"""
import json
import os
import sys
import time
from pathlib import Path

style = json.loads(Path("style.json").read_text())
x, folder = float(sys.argv[1]), Path(sys.argv[2])
work_s = 0.12


def loss_at(epoch: int) -> float:
    return x + abs(epoch - 3) / 8


def write(file: Path, epoch: int) -> None:
    target = file.with_suffix(".tmp") if style["renames"] else file
    target.write_text(f"{epoch}\n")
    os.replace(target, file)


def save(epoch: int) -> None:
    for name in ["weights", "optimizer", "state"][-style["files"]:]:
        write(folder / name, epoch)
    write(Path("model"), epoch)
    with open("history", "a") as history:
        history.write(f"{epoch}\n")


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr if style["stderr"] else sys.stdout, flush=True)


def report(epoch: int) -> None:
    loss, form = loss_at(epoch), style["form"]
    is_best = epoch <= 3 and style["remarks"]
    if is_best and style["remarks"] == "before":
        say(f"New best loss: {loss}")
    if form == "pairs":
        say(f"epoch={epoch} lr=0.1 loss={loss}")
    elif form == "prose":
        say(f"{time.asctime()} Epoch {epoch}/{style['epochs']} - 1s - loss: {loss:.4f}")
    elif form == "json":
        say(json.dumps({"epoch": epoch, "loss": loss}))
    elif form == "indented":
        say(json.dumps({"epoch": epoch, "val": {"loss": loss}}, indent=2))
    elif form == "bar":
        say(f"\rEpoch {epoch}: 100%|##| 2/2 [00:01<00:00, loss={loss}]", end="")
    elif form == "counted":
        say(f"epoch={epoch} loss={loss + 5}\nepoch={epoch} loss={loss}")
    elif form == "two sources":
        say(f"train loss: {loss / 2}\nval loss: {loss}")
    elif form == "file":
        with open("metrics.csv", "a") as table:
            table.write(("" if table.tell() else "epoch,loss\n") + f"{epoch},{loss}\n")
    if is_best and style["remarks"] == "after":
        say(f"loss improved from 9 to {loss}. Best loss: {loss}")


if style["settings"]:
    (folder / "settings.json").write_text("{}")
state = folder / "state"
if style["untrained"] and not state.exists():
    write(state, 0)
for epoch in range(int(state.read_text()) + 1 if state.exists() else 1, style["epochs"] + 1):
    time.sleep(work_s)
    if style["order"].startswith("save"):
        save(epoch)
    if style["order"] == "save, validate, print":
        time.sleep(work_s / 2)
    report(epoch)
    if style["order"] == "print, evaluate, save":
        time.sleep(work_s / 6)
    if style["order"].startswith("print"):
        save(epoch)
    if style["waits"]:
        os.read(3, 1)
Path("finished").write_text("")
