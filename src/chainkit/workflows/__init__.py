"""Operations on a workspace that the CLI and the TUI both call."""
