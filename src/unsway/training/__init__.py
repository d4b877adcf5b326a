"""One loop for every method, and the guard that decides whether a checkpoint is worth keeping."""
