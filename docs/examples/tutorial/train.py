#!/usr/bin/env python3
"""Rolls down a narrow valley with momentum, and prints the loss after each step."""
import sys

rate, momentum = float(sys.argv[1]), float(sys.argv[2])
x, y, dx, dy = 1.0, 1.0, 0.0, 0.0
for _ in range(27):
    dx, dy = momentum * dx - rate * 2 * x, momentum * dy - rate * 40 * y
    x, y = x + dx, y + dy
    print(f"loss={x * x + 20 * y * y}", flush=True)
