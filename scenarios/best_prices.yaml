# The prices that earn Alder the most. Run it: footfall optimize best_prices.yaml
scenario: {extends: grocery.yaml, steps: 13, demand: {category_elasticity: -0.8}}
focus: {brand: Alder}
objective: margin
at_least: {share: 0.3}
decide:
  prices:
    classic: [3.00, 5.00]
    light: [3.00, 5.50]
