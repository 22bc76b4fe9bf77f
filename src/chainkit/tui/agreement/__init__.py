"""The Agreement screen, and the side-by-side screen on which words are adjudicated."""
