"""Documents through the model and back."""
