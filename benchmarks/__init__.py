"""Each module times eigenleak beside a peer in one run, and prints Markdown. Run one with `python -m`."""
