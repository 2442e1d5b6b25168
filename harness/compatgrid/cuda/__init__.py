"""What is true of CUDA, its drivers, cards and wheels, whatever the host."""
