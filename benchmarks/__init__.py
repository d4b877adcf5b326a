"""Speed goals, each a ratio of two measurements from one run. See docs/performance.md."""
