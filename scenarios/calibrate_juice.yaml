# Juice in the Complete Journey panel. It needs the `datasets` extra.
name: Juice
data:
  example: complete_journey
  category: DAIRY CASE 100% PURE JUICE - O
holdout: {from: 2017-10-01}
model: full
seed: 1
