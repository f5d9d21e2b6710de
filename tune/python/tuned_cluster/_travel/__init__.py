"""Packs a trainable, its data and its modules for the nodes."""
