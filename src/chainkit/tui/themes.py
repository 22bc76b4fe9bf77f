"""A dark and a light theme. Metaphor is `$secondary`, metonymy `$accent`."""

from textual.theme import Theme

_SHARED_VARIABLES = {"footer-background": "transparent", "input-cursor-text-style": "none"}

DARK_THEME = Theme(
    name="chainkit-dark",
    primary="#7aa7e8",
    secondary="#c792ea",
    accent="#4fc1c9",
    success="#8fc97a",
    warning="#e5b567",
    error="#ef7f85",
    foreground="#d8dce4",
    background="#16191f",
    surface="#1d2129",
    panel="#2a303b",
    variables=_SHARED_VARIABLES | {"footer-key-foreground": "#7aa7e8", "border-blurred": "#454d5d"},
)
LIGHT_THEME = Theme(
    name="chainkit-light",
    primary="#1f5fbf",
    secondary="#8337b5",
    accent="#0a7480",
    success="#2b7a2f",
    warning="#946200",
    error="#bd2a35",
    foreground="#22262e",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e2dfd6",
    dark=False,
    variables=_SHARED_VARIABLES | {"footer-key-foreground": "#1f5fbf", "border-blurred": "#b5b2a8"},
)
