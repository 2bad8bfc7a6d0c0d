"""Teaches a trained network futures that fork, on the simulator. See docs/training.md."""
