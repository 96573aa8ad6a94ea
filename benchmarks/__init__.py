"""The papers' experiments and contenders. See docs/research/benchmarks.md."""
