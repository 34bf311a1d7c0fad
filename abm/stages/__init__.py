"""The stages of a day. `abm.day.stages_of` lists them in order."""
