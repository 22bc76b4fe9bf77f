"""Rank the words that could extend to a meaning, and train the LoRA adapter that ranks them."""
