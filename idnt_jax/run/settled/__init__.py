"""What people have settled: the gold labels and decisions that a run owns and hands on."""
