"""Cases whose expected values PyTorch computes in float64, to prove the reference."""
