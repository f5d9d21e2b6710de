"""Trains a small classifier on two spirals, and keeps its own history of the validation loss."""
import argparse
import json
import os

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=6)
parser.add_argument("--out", default="out")
parser.add_argument("--evaluate", help="print what this checkpoint holds, and exit")
args = parser.parse_args()

torch.manual_seed(0)
torch.set_num_threads(1)
turn = torch.rand(6000) * 9
labels = torch.arange(6000) % 2
angle = turn + labels * 3.14
points = torch.stack([turn * torch.cos(angle), turn * torch.sin(angle)], 1)
model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)


def validate() -> float:
    with torch.no_grad():
        return float(nn.functional.cross_entropy(model(points[5000:]), labels[5000:]))


history = []
last = args.evaluate or os.path.join(args.out, "last.pt")
if os.path.exists(last):
    saved = torch.load(last)
    model.load_state_dict(saved["model"])
    history = saved["history"]
    if args.evaluate:
        print(json.dumps({"epoch": len(history), "val_loss": validate()}))
        raise SystemExit
    print(f"Resumed from epoch {len(history)}, val_loss: {history[-1]:.6f}")

for epoch in range(len(history) + 1, args.epochs + 1):
    for batch in torch.randperm(5000).split(8):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(points[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    history.append(validate())
    print(f"Epoch {epoch}/{args.epochs} - loss: {loss.item():.6f} - val_loss: {history[-1]:.6f}")
    if history[-1] == min(history):
        print(f"New best val_loss: {history[-1]:.6f}, saving")
        torch.save(model.state_dict(), "best.pt")
    torch.save({"model": model.state_dict(), "history": history}, last)
    with open("history.json", "w") as file:
        json.dump(history, file)
print(f"Best val_loss: {min(history):.6f}")
