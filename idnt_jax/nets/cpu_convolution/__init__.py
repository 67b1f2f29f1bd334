"""The forms of convolution and pooling that are tuned for a CPU."""
