"""Every word that a model is shown, and the parser for what it says back."""
