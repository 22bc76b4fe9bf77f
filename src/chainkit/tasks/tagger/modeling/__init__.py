"""The tagger's networks, training and prediction."""
