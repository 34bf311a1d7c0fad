# The five jars that earn the store the most. Run it: footfall optimize best_range.yaml
scenario: {extends: grocery.yaml, steps: 13, demand: {category_elasticity: -0.8}}
objective: margin
decide:
  range: {keep: 5}
