"""The script's side of a search: it starts `tuned run`, answers it, and reads its results."""
