# Five categories of the Complete Journey panel, each with three models: fifteen jobs and one comparison.
# It needs the `datasets` extra.
name: Five categories, three models
data:
  example: complete_journey
holdout: {from: 2017-10-01}
matrix:
  categories:
    Mayonnaise: SEMI-SOLID SALAD DRESSING MAY
    Peanut butter: PEANUT BUTTER
    Salad dressing: POURABLE SALAD DRESSINGS
    Juice: DAIRY CASE 100% PURE JUICE - O
    Body wash: BODY WASH
  models: [max_utility, habitual, full]
seed: 1
