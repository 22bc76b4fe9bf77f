"""The annotation data model: senses, forests, slippages, validation rules and edits. No I/O."""
