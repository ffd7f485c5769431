"""Speed and accuracy measurements. Run each as `python -m benchmarks.NAME` from the checkout."""
