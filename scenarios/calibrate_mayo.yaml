# Mayonnaise in the Complete Journey panel. It needs the `datasets` extra.
name: Mayonnaise
data:
  example: complete_journey
  category: SEMI-SOLID SALAD DRESSING MAY
holdout: {from: 2017-10-01}
model: full
seed: 1
