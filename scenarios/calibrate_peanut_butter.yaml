# Peanut butter in the Complete Journey panel. It needs the `datasets` extra.
name: Peanut butter
data:
  example: complete_journey
  category: PEANUT BUTTER
holdout: {from: 2017-10-01}
model: full
seed: 1
