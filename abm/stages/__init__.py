"""The stages of a day. `abm.model.stages_of` lists them in order."""
