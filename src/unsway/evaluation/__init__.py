"""Tasks, their metrics, and the statistics that compare them."""
