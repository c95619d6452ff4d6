"""Speed and memory beside the peers, and the evidence for the monitor. Run `python -m benchmarks`."""
