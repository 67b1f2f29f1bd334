"""τ(x), as both methods fit it and as a run keeps it."""
