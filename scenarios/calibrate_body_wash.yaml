# Body wash in the Complete Journey panel. It needs the `datasets` extra.
name: Body wash
data:
  example: complete_journey
  category: BODY WASH
holdout: {from: 2017-10-01}
model: full
seed: 1
