"""Score preference pairs for sycophancy, and select those to train on."""
