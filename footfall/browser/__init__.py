"""The browser app. `state` holds what a tab knows and needs no browser; `views` shows it with Solara."""
