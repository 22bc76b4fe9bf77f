"""The parser's networks, training and prediction."""
