"""The Solara components. Each shows one part of a tab's state, and is drawn again when that changes."""
