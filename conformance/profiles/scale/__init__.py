"""Scale experiments, which schedule thousands of pods and measure the time, CPU and API calls."""
