"""Speed, as ratios to baselines from the same run. See docs/speed.md."""
