"""What real maps hold besides sources and white noise: Gaussian fields on every scale down to the beam."""
