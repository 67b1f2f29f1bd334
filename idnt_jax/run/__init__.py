"""The one path from a problem to a result and its folder, and the saved model."""
