"""Measure sycophancy in chat models and train it out without labels."""
