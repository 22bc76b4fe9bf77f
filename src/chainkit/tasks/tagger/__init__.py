"""The sense tagger: a frozen encoder with heads for noun detection and sense classification."""
